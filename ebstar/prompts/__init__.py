"""Prompt sets: read them, make one from a list of terms, check them, and score text by their rubrics."""

from ebstar.prompts.bundled import bundled_names
from ebstar.prompts.loading import load_prompts
from ebstar.prompts.records import Prompt, PromptSet, Term
from ebstar.prompts.rubric import score_text

__all__ = ["Prompt", "PromptSet", "Term", "bundled_names", "load_prompts", "score_text"]
