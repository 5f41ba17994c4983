"""Extract checkpoints into a warehouse: one model, a study, or a training run as it goes."""

from ebstar.sweep.api import extract, run_study
from ebstar.sweep.running import Outcome
from ebstar.sweep.watching import Watched, watch

__all__ = ["Outcome", "Watched", "extract", "run_study", "watch"]
