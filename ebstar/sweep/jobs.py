"""The work wanted of one checkpoint, and how much of it the warehouse already holds. Needs no torch."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from ebstar.errors import InputError
from ebstar.extract.settings import ABLATION_PARTS, BASELINE_PARTS, PART_SETTINGS, Settings
from ebstar.prompts import PromptSet
from ebstar.prompts.matching import find_term
from ebstar.prompts.records import PREFIX_KINDS
from ebstar.store.contents import reading
from ebstar.store.manifest import Entry
from ebstar.store.unit import digest
from ebstar.store.warehouse import Warehouse, scan_entries
from ebstar.sweep import hub
from ebstar.sweep.checkpoints import Checkpoint

DTYPES = ("float32", "tf32", "bfloat16", "float16")
# Raise this when a fix changes results, so that running again redoes them.
_METHOD_VERSION = 1


@dataclass(frozen=True)
class Options:
    """How a model is loaded and run."""

    device: str | None = None
    dtype: str = "float32"
    bos: bool | None = None
    batch_tokens: int | None = None
    trust_remote_code: bool = False
    note: str | None = None
    force: bool = False

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"There is no dtype {self.dtype!r}. Choose from: {', '.join(DTYPES)}.")
        if self.batch_tokens is not None and self.batch_tokens < 1:
            raise InputError(f"A batch of {self.batch_tokens} tokens is empty. Raise --batch-tokens.")


@dataclass(frozen=True)
class Task:
    """Parts to run on one prompt set."""

    prompts: PromptSet
    wanted: tuple[str, ...]
    settings: Settings

    @property
    def parts(self) -> list[str]:
        """The wanted parts that have prompts to run on, after the baselines that they are compared with."""
        tasks = {prompt.task for prompt in self.prompts.prompts}
        parts = {"binding"} & set(self.wanted)
        for part in self.wanted:
            if scored := tasks.intersection(self.settings.tasks_of(part)):
                parts |= {part, *scored, *(["binding"] if part in ABLATION_PARTS else [])}
        return [part for part in PART_SETTINGS if part in parts]

    def prompt_hash(self) -> str:
        """What the model reads and what labels it. Of an alias, only the span that it finds matters."""
        prompts = sorted(self.prompts.prompts, key=lambda prompt: (prompt.term, prompt.prompt_id))
        terms = map(self.prompts.term_of, prompts)
        pairs = zip(prompts, terms, strict=True)
        return digest(
            [(p.model_dump(exclude_none=True), find_term(p, t), t.domain, t.principle) for p, t in pairs]
        )

    def identities(self, fingerprint: str, dtype: str, bos: bool) -> dict[str, str]:
        """By part, a hash of everything that changes its results."""
        basis = _METHOD_VERSION, fingerprint, dtype, bos, self.prompt_hash()
        terms = sorted(self.prompts.terms.items())
        prefixes = [(name, *(getattr(term, kind) for kind in PREFIX_KINDS)) for name, term in terms]
        texts = {"fewshot": prefixes, "masking": [(name, term.aliases) for name, term in terms]}
        parts = {part: digest(basis, part, self.settings.of(part), texts.get(part)) for part in self.parts}
        return {"prompts": digest(basis), **parts}


@dataclass(frozen=True)
class Source:
    """Where a checkpoint's files are. `commit` changes whenever they do."""

    commit: str
    model: hub.Revision | Path
    tokenizer: hub.Revision | Path

    @classmethod
    def of(cls, checkpoint: Checkpoint, *, code: bool = False) -> "Source":
        model = checkpoint.folder or hub.look_up(str(checkpoint.hub_id), checkpoint.revision, code=code)
        if checkpoint.tokenizer is None:
            return cls(_stamp(model), model, model)
        path = Path(checkpoint.tokenizer)
        tokenizer = path if path.is_dir() else hub.look_up(checkpoint.tokenizer, weights=False, code=code)
        return cls(f"{_stamp(model)}+{_stamp(tokenizer)}", model, tokenizer)


def _stamp(place: hub.Revision | Path) -> str:
    if isinstance(place, hub.Revision):
        return place.commit
    try:
        files = [(path.name, path.stat()) for path in sorted(place.iterdir()) if path.is_file()]
    except OSError as error:
        raise InputError(f"Could not read {place}: {error.strerror}. Was the checkpoint deleted?") from error
    return digest(str(place), [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files])


@dataclass
class Job:
    checkpoint: Checkpoint
    options: Options
    warehouse: Warehouse
    tasks: list[Task] = field(default_factory=list)

    @property
    def bos(self) -> bool | None:
        return self.checkpoint.bos if self.options.bos is None else self.options.bos

    def stored(self, task: Task | None = None) -> list[Entry]:
        """This checkpoint's units. Shipped ones do not count: asking to extract means a real run."""
        here = self.checkpoint.model, self.checkpoint.step
        entries = [entry for entry in self.warehouse._entries(shipped=False) if entry.key[:2] == here]
        return [entry for entry in entries if task is None or entry.prompt_set == task.prompts.name]

    def pending(self, task: Task, loaded: tuple[str, bool] | None) -> list[str]:
        """The parts still to run, given the model's fingerprint and BOS policy if they are known."""
        if loaded is None:
            return task.parts
        identities = task.identities(loaded[0], self.options.dtype, loaded[1])
        done = {entry.part for entry in self.stored(task) if entry.identity == identities.get(entry.part)}
        forced = task.wanted if self.options.force else ()
        return [part for part in task.parts if part not in done or part in forced]

    def refuse_to_displace(self, fingerprint: str) -> None:
        """Another fingerprint moves every set's rows at this step, which only new weights are meant to do."""
        own = {task.prompts.name for task in self.tasks}
        others = [entry for entry in self.stored() if entry.fingerprint not in (None, fingerprint)]
        others = [entry for entry in others if entry.prompt_set not in own and not _is_try(entry.prompt_set)]
        if not others or self.options.force:
            return
        with reading(self.warehouse):
            dtype = scan_entries(others[:1], "runs").select("dtype").collect().item()
        recast = dtype != self.options.dtype and {dtype, self.options.dtype} != {"float32", "tf32"}
        if recast or all(map(_is_try, own)):
            raise InputError(
                f"{self.checkpoint} has rows of {others[0].prompt_set} from "
                f"{dtype if recast else 'other weights'}, which this run would replace. "
                "Keep both with --name, or replace them with --force."
            )

    def remembered(self, source: Source) -> tuple[str, bool] | None:
        """What loading these same files gave before, which spares a download and a load."""
        if self.options.force:
            return None
        with reading(self.warehouse):
            runs = scan_entries(self.stored(), "runs").collect()
        for run in runs.filter(part="prompts", commit=source.commit, dtype=self.options.dtype).to_dicts():
            if self.bos is not None or json.loads(run["settings"])["automatic_bos"]:
                return run["fingerprint"], run["bos"] if self.bos is None else self.bos
        return None


def _is_try(prompt_set: str) -> bool:
    """Whether `--limit` made this set."""
    return bool(re.search(r"-first\d+$", prompt_set))


def prompt_rows(prompts: PromptSet) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    for prompt in prompts.prompts:
        term = prompts.term_of(prompt)
        rubric = term.model_dump(mode="json", include={"keywords", "contradictions"}) if term.keywords else {}
        labels = {"domain": term.domain, "principle": term.principle, **rubric}
        rows.append(prompt.model_dump(mode="json", exclude={"span"}) | labels)
    return pl.DataFrame(rows, infer_schema_length=None)


def stages(parts: Sequence[str]) -> list[list[str]]:
    """Parts that run, and are stored, together: the baseline shares one forward pass."""
    baseline = [part for part in parts if part in BASELINE_PARTS]
    return [stage for stage in (baseline, *([part] for part in parts if part not in baseline)) if stage]
