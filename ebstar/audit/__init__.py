"""Printed claims against recomputed values."""

from ebstar.audit.digest import summarise
from ebstar.audit.run import audit

__all__ = ["audit", "summarise"]
