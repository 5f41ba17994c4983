"""The parts of an extraction, and the settings that change each one's results. Needs no torch."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

BASELINE_PARTS = ("binding", "recognition", "generation")
DEFAULT_PARTS = (*BASELINE_PARTS, "fewshot", "ablation")
# Each part, in running order, with the settings that it reads.
PART_SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*BASELINE_PARTS, "fewshot", "rotation", "masking"), ()),
    "sampling": ("temperatures", "samples", "seed"),
    "ablation": ("ablate_on", "k", "random_sets", "seed"),
    "matched": ("ablate_on", "k", "random_sets", "seed"),
    "heldout": ("ablate_on", "k", "random_sets", "seed"),
    "residual": ("ablate_on", "k"),
    "mean-ablation": ("ablate_on", "k", "random_sets", "seed"),
    "named": ("ablate_on", "heads"),
    "every-head": ("ablate_on",),
}
ABLATION_PARTS = tuple(part for part, names in PART_SETTINGS.items() if "ablate_on" in names)


class Settings(BaseModel):
    """The defaults are the paper's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    k: int = Field(4, ge=1)
    random_sets: int = Field(5, ge=0, le=10_000)
    ablate_on: Literal["both", "recognition", "generation"] = "both"
    heads: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = Field((0.0, 0.3, 0.7), min_length=1)
    samples: int = Field(5, ge=1, le=10_000)
    seed: int = Field(0, ge=0, le=2**30)

    @field_validator("heads")
    @classmethod
    def _named_by_layer_and_head(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(head_name(head) for head in sorted(set(map(parse_head, names))))

    @field_validator("temperatures")
    @classmethod
    def _distinct_and_not_negative(cls, temperatures: tuple[float, ...]) -> tuple[float, ...]:
        if min(temperatures) < 0:
            raise ValueError("a temperature cannot be negative")
        return tuple(sorted({float(f"{temperature:g}") for temperature in temperatures}))

    def of(self, part: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(PART_SETTINGS[part]))

    def tasks_of(self, part: str) -> tuple[str, ...]:
        """The kinds of prompt that a part scores."""
        if part in ABLATION_PARTS:
            return ("recognition", "generation") if self.ablate_on == "both" else (self.ablate_on,)
        if part in ("recognition", "rotation", "masking"):
            return ("recognition",)
        return () if part == "binding" else ("generation",)


def parse_head(name: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"L(\d+)H(\d+)", name.strip(), re.IGNORECASE)):
        raise ValueError(f"{name!r} is not a head; write it as L3H0")
    return int(match[1]), int(match[2])


def head_name(head: tuple[int, int]) -> str:
    return f"L{head[0]}H{head[1]}"
