"""Checks that a warehouse is whole and agrees with itself, judged by Great Expectations."""

from ebstar.validation.verdict import Validation, require_valid, validate

__all__ = ["Validation", "require_valid", "validate"]
