"""Prompt sets: read them, make one from a list of terms, check them, and score text by their rubrics."""

from ebstar.prompts.bundled import bundled_names
from ebstar.prompts.controls import from_terms
from ebstar.prompts.linting import LintReport, lint_prompts
from ebstar.prompts.loading import load_prompts
from ebstar.prompts.records import Prompt, PromptSet, Term
from ebstar.prompts.rubric import score_text
from ebstar.prompts.starter import new_prompts
from ebstar.prompts.term_lists import read_terms

__all__ = [
    "LintReport",
    "Prompt",
    "PromptSet",
    "Term",
    "bundled_names",
    "from_terms",
    "lint_prompts",
    "load_prompts",
    "new_prompts",
    "read_terms",
    "score_text",
]
