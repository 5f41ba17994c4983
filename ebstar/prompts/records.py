"""What a prompt set is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict

PREFIX_KINDS = ("definition", "paraphrase", "wrong_term")


class Prompt(BaseModel):
    """One prompt, with the authors' field names. A `binding` prompt is measured but not scored."""

    model_config = ConfigDict(frozen=True)

    term: str
    prompt_id: str
    task: Literal["recognition", "generation", "binding"]
    template: str
    choices: tuple[str, ...] | None = None
    answer_idx: int | None = None
    answer: str | None = None
    max_tokens: int | None = None
    span: tuple[int, int] | None = None
    format: str | None = None
    control_group: str | None = None
    source_term: str | None = None
    perturbation: str | None = None
    source_prompt_id: str | None = None


class Term(BaseModel):
    """What a term's prompts share: other spellings, the rubric, and the few-shot prefixes."""

    model_config = ConfigDict(frozen=True)

    term: str
    aliases: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    definition: str | None = None
    paraphrase: str | None = None
    wrong_term: str | None = None
    domain: str | None = None
    principle: str | None = None


@dataclass(frozen=True)
class PromptSet:
    name: str
    prompts: tuple[Prompt, ...]
    terms: Mapping[str, Term] = field(default_factory=dict)

    def term_of(self, prompt: Prompt) -> Term:
        return self.terms.get(prompt.term) or Term(term=prompt.term)
