"""Plots into the bytes of image files, the same on every run."""

import io
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import plotnine as p9

from ebstar.errors import EbstarError, InputError

FORMATS = ("png", "svg", "pdf")
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MOST_PROCESSES = 4

Images = dict[str, bytes]
Submit = Callable[[p9.ggplot, Sequence[str], int], "Future[Images]"]


def render(plot: p9.ggplot, formats: Sequence[str], dpi: int) -> Images:
    """The plot is drawn and laid out once, however many formats are saved."""
    images = {}
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()  # a user's matplotlibrc must not crop or restyle a figure
        mpl.rcParams.update(plot.theme.rcParams)
        warnings.filterwarnings("ignore", message=r"Glyph \d+ .* missing from font")
        warnings.filterwarnings("ignore", message=r"(?s).*Each group consist")
        figure = plot.draw()
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        for format in formats:
            file = io.BytesIO()
            figure.savefig(file, format=format, dpi=dpi, metadata=_UNDATED[format])
            images[format] = file.getvalue()
    return images


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_PROCESSES)


@contextmanager
def renderer(jobs: int) -> Iterator[Submit]:
    """`render`, in `jobs` processes. They start at once, so as to be ready when the statistics are."""
    if isinstance(jobs, bool) or not isinstance(jobs, int) or not 1 <= jobs <= 32:
        raise InputError(f"jobs must be a whole number from 1 to 32, not {jobs!r}.")
    if jobs == 1:
        yield _at_once
        return
    # A fork would inherit polars' threads in mid-step.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        for _ in range(jobs):
            pool.submit(int)
        yield lambda plot, formats, dpi: pool.submit(render, plot, formats, dpi)
    except BrokenProcessPool:
        raise EbstarError("A process that was drawing stopped. Run again with --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    threading.Thread(target=_end_with_parent, daemon=True).start()
    mpl.use("agg")


def _end_with_parent() -> None:
    """A worker would otherwise wait for ever for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _at_once(plot: p9.ggplot, formats: Sequence[str], dpi: int) -> "Future[Images]":
    done: Future[Images] = Future()
    done.set_result(render(plot, formats, dpi))
    return done
