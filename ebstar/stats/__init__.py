"""Estimators (arrays in, a `Result` out) and analyses (a warehouse in, a tidy table out)."""

from typing import Any

from ebstar.stats.correlation import partial_correlation, spearman
from ebstar.stats.lifecycle import association_test, decoupling_test, lead_test, shift_test
from ebstar.stats.means import cohens_d, hedges_g, mean, welch
from ebstar.stats.planning import adjust, power
from ebstar.stats.proportions import binomial, mcnemar, wilson
from ebstar.stats.registry import ANALYSES, analyse, analysis_named
from ebstar.stats.resampling import block_permutation, cluster_bootstrap, sign_flip
from ebstar.stats.result import Result

__all__ = [
    "ANALYSES",
    "Result",
    "adjust",
    "analyse",
    "association_test",
    "binomial",
    "block_permutation",
    "cluster_bootstrap",
    "cohens_d",
    "decoupling_test",
    "hedges_g",
    "lead_test",
    "mcnemar",
    "mean",
    "partial_correlation",
    "power",
    "shift_test",
    "sign_flip",
    "spearman",
    "welch",
    "wilson",
]


def __getattr__(name: str) -> Any:
    if name.replace("_", "-") in ANALYSES:
        return analysis_named(name)
    raise AttributeError(f"module 'ebstar.stats' has no attribute {name!r}")
