"""Fetch one revision's files from the Hub, in one weight format, and take them away again."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from ebstar.errors import EbstarError, InputError, first_line

log = logging.getLogger(__name__)
_TOKENIZER = ("config.json", "tokenizer*", "vocab.*", "merges.txt", "*_tokens*.json", "*.model")
_FORMATS = (
    ("model.safetensors",),
    ("model.safetensors.index.json", "model*-of-*.safetensors"),
    ("pytorch_model.bin",),
    ("pytorch_model.bin.index.json", "pytorch_model*-of-*.bin"),
)


@dataclass(frozen=True)
class Revision:
    """The files that a run needs from a branch. `offline` means that they were found in the cache."""

    hub_id: str
    name: str
    commit: str
    weights: tuple[str, ...]
    others: tuple[str, ...]
    offline: bool = False

    def cached(self, file: str) -> Path | None:
        return _cached(self.hub_id, self.commit, file)

    def download_bytes(self) -> int:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        absent = [file for file in self.weights if not self.cached(file)]
        with _explained(self.hub_id, self.name):
            urls = [hf_hub_url(self.hub_id, file, revision=self.name) for file in absent]
            return sum(get_hf_file_metadata(url).size or 0 for url in urls)

    def download(self) -> Path:
        """The folder that holds the files. A download that broke off is never taken for a whole one."""
        from huggingface_hub import hf_hub_download

        with _explained(self.hub_id, self.name):
            folders = {
                Path(self.cached(file) or hf_hub_download(self.hub_id, file, revision=self.name)).parent
                for file in (*self.others, *self.weights)
            }
        if len(folders) > 1:
            raise EbstarError(
                f"{self.hub_id} changed {self.name} during the download. Run the command again."
            )
        return folders.pop()


def is_id(text: str) -> bool:
    """Whether the Hub could have a repository of this name."""
    well_formed = re.fullmatch(r"\w[\w.-]*/\w(?:[\w.-]{0,94}\w)?", text, re.ASCII)
    return bool(well_formed) and not re.search(r"--|\.\.|[.-]/|\.git$", text)


def look_up(hub_id: str, name: str = "main", *, weights: bool = True, code: bool = False) -> Revision:
    """Ask the Hub what `name` points to, or the cache if the Hub cannot be reached."""
    from huggingface_hub import HfApi

    offline = False
    try:
        with _explained(hub_id, name):
            info = HfApi().model_info(hub_id, revision=name, timeout=30)
        commit, files = str(info.sha), [file.rfilename for file in info.siblings or ()]
    except EbstarError as error:
        config = _cached(hub_id, name, "config.json")
        if config is None:
            raise
        log.info("Using the cached copy of %s at %s, as the Hub did not answer: %s", hub_id, name, error)
        commit, files, offline = config.parent.name, [file.name for file in config.parent.iterdir()], True

    def matching(*patterns: str) -> tuple[str, ...]:
        return tuple(sorted(f for f in files if "/" not in f and any(fnmatch(f, p) for p in patterns)))

    stored = next((matching(*format) for format in _FORMATS if format[0] in files), ()) if weights else ()
    others = matching(*_TOKENIZER, "generation_config.json", *(["*.py"] if code else []))
    if not others or (weights and not stored and not offline):
        raise InputError(f"{hub_id} at {name} has no model in safetensors or PyTorch files. Check the name.")
    return Revision(hub_id, name, commit, stored, others, offline)


def branches(hub_id: str) -> list[str]:
    from huggingface_hub import HfApi

    with _explained(hub_id, "the list of branches"):
        return [branch.name for branch in HfApi().list_repo_refs(hub_id).branches]


def delete(links: list[Path]) -> None:
    """Remove cached files. Equal files share their content, which stays while one of them needs it.

    A revision links to its repository's blob, which can itself link to one that all repositories share.
    """
    for link in links:
        content, repository = link.resolve(), link.parents[2]
        link.unlink(missing_ok=True)
        if any(other.resolve() == content for other in repository.glob("snapshots/*/*")):
            continue
        for blob in [blob for blob in repository.glob("blobs/*") if blob.resolve() == content]:
            blob.unlink(missing_ok=True)
        if not any(other.resolve() == content for other in repository.parent.glob("*--*/blobs/*")):
            content.unlink(missing_ok=True)


def _cached(hub_id: str, revision: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(hub_id, file, revision=revision)
    return Path(path) if isinstance(path, str) else None


@contextmanager
def _explained(hub_id: str, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # HTTP, socket and disk errors share no base class
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"The Hub does not serve {hub_id} ({what}): HTTP {status}. "
                "Check the name, and log in with `hf auth login` if the model is gated or private."
            ) from error
        cause = first_line(error).rstrip(".")
        raise EbstarError(f"Could not download {hub_id} ({what}): {cause}. Run the command again.") from error
