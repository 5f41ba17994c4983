"""Every figure by name, in the report's order."""

from collections.abc import Callable
from dataclasses import dataclass

from ebstar.errors import InputError
from ebstar.viz.chart import Chart
from ebstar.viz.charts import checks, controls, coupling, heads, interventions, prompts, training
from ebstar.viz.scope import Scope


@dataclass(frozen=True)
class Entry:
    section: str
    title: str
    make: Callable[[Scope], Chart]


_SECTIONS: dict[str, dict[Callable[[Scope], Chart], str]] = {
    "Where binding sits": {
        heads.bsi_map: "Binding by layer and head",
        heads.bsi_migration: "Binding by layer and head over training",
        heads.layer_migration: "Binding by layer over training",
    },
    "What EB* measures": {
        controls.discriminant_validity: "Real terms and control phrases",
        controls.control_differences: "Real terms minus each control group",
        controls.token_count: "EB* against token count",
        controls.other_spans: "A term against the other spans of its prompts",
    },
    "Dependence on the prompt": {
        prompts.prompt_robustness: "EB* by term and prompt format",
        prompts.format_diversity: "EB* by prompt format",
        prompts.case_study: "One term, prompt by prompt",
    },
    "Binding and behaviour (C1, C4)": {
        coupling.association: "Binding against behaviour at the last checkpoint",
        training.emergence: "Binding and behaviour over training",
        training.decoupling: "Binding and behaviour after step 0",
        training.term_heterogeneity: "Each term over training",
        coupling.correlation_lifecycle: "Correlation of binding and behaviour over training",
        coupling.phase_transition: "Binding against behaviour, early and late",
        training.lifecycle_sets: "The lifecycle on different prompt sets",
        coupling.lead_forest: "Does binding move before behaviour? (C1-B)",
        coupling.lead_null: "The lead on its null distribution",
        coupling.decoupling_forest: "Does the coupling fade? (C4-B)",
        coupling.decoupling_null: "The fading on its null distribution",
    },
    "Few-shot prompts and ablation (C3, C5)": {
        interventions.fewshot_gains: "Few-shot gains (C3)",
        interventions.ablation_specificity: "Removing the top binding heads (C5)",
        interventions.ablation_null: "The top heads among random sets of heads",
    },
    "How far the tests can be trusted": {
        checks.calibration: "False positives of the published and calibrated tests",
        checks.power: "Power of the published and calibrated tests",
    },
    "Audit": {checks.audit: "The audit at a glance"},
}
CATALOGUE = {
    make.__name__.replace("_", "-"): Entry(section, title, make)
    for section, members in _SECTIONS.items()
    for make, title in members.items()
}


FIGURES = {name: entry.title for name, entry in CATALOGUE.items()}


def figure_name(name: str) -> str:
    known = name.lower().replace("_", "-")
    if known not in CATALOGUE:
        raise InputError(f"There is no figure {name!r}. Choose from: {', '.join(CATALOGUE)}.")
    return known
