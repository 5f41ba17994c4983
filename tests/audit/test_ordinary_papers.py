"""Honest claims, typed as psychology and machine-learning papers print them, each beside a wrong twin."""

import pytest
from scipy import stats

from ebstar import InputError

SCORES = {"a": "85.2", "b": "80.1"}
GROUPS = {"mean1": "85.2%", "mean2": "80.1%", "sd1": "4.1", "sd2": "4.3", "n1": 20, "n2": 20}
THIRD = f"{stats.binomtest(40, 90, 1 / 3, 'greater').pvalue:.3f}"
WELCH = f"{2 * stats.t.sf(2.5, 5.4):.3f}"


@pytest.mark.parametrize(
    ("check", "inputs", "right", "wrong"),
    [
        ("cohens_d", GROUPS, "1.21", "1.41"),
        ("difference", {"a": "5.2%", "b": "0.8"}, "4.4%", "4.9%"),
        ("mean", {"values": ["5.2%", "0.8", "3.0"]}, "3.0%", "3.5%"),
        ("relative_change", {"before": "0.8", "after": "1.6%"}, "+100%", "+150%"),
        ("binomial_p", {"k": 40, "n": 90, "chance": "0.33", "alternative": "greater"}, THIRD, "0.04"),
        ("t_p", {"t": "2.50", "df": 5, "alternative": "two-sided"}, WELCH, "0.03"),
        ("t_p", {"t": "29.1", "df": 500}, "p-value < 2.2e-16", "p-value > .05"),
        ("chi2_p", {"χ²": "5.20", "df": 1}, ".023", ".032"),
        ("difference", SCORES, "(+5.1)", "(−5.1)"),
        ("difference", SCORES, "↑5.1", "6.1↑"),
        ("difference", SCORES, "5.1 points", "6.1 percentage points"),
        ("mean", {"values": ["85.1 ± 0.3%", "86.1% ± 0.2%"]}, "85.6 ± 0.3", r"$86.6 \pm 0.3$"),
        ("ratio", {"a": "120", "b": "50"}, "2.4×", "2.9x"),
        ("product", {"counts": [41, 11, 8]}, "3,608", "3,618"),
        ("wilson", {"k": 30, "n": 41}, "95% CI [.58, .84]", "80% CI [.58, .84]"),
        ("count", {"values": ["85.1", "0.9", "60.2"], "rule": "> 50%"}, "2 of 3", "3 of 3"),
        ("count", {"values": ["85.1%", "45.0%", "60.2%"], "rule": "> 50"}, "2 of 3", "0 of 3"),
        ("count", {"values": ["0.04", "0.01", "0.2"], "rule": "p < .05"}, "2/3", "0/3"),
        ("count", {"values": ["1", "0", "1.0"], "rule": "= 1"}, "2/3", "0/3"),
        ("count", {"values": ["Yes", "No", "Yes"], "rule": "Yes"}, "67", "50"),
        ("label", {"values": ["45.1"], "rule": ["> 50%"]}, "No", "Yes"),
    ],
)
def test_the_honest_number_holds_and_its_twin_does_not(judge, check, inputs, right, wrong):
    verdicts = judge([(check, inputs, right), (check, inputs, wrong)])["verdict"]
    assert verdicts.to_list() == ["consistent", "inconsistent"]


@pytest.mark.parametrize("chance", ["0.5", "0.50", "0.25", "25%", "0.3"])
def test_a_round_chance_is_exact(one, chance):
    exact = float(chance.rstrip("%")) / (100 if "%" in chance else 1)
    off = stats.binomtest(int(400 * exact) + 15, 400, exact + 0.004, "greater").pvalue
    inputs = {"k": int(400 * exact) + 15, "n": 400, "alternative": "greater", "method": "exact"}
    assert one("binomial_p", f"{off:.4f}", chance=chance, **inputs)["verdict"] == "inconsistent"


def test_a_permutation_test_of_pearsons_r_is_not_judged_by_ranks(one):
    test = stats.pearsonr([1, 2, 3, 4], [1, 2, 3, 20], method=stats.PermutationMethod())
    r, p = f"{test.statistic:.2f}", f"{test.pvalue:.3f}"
    assert one("correlation_p", p, r=r, n=4, method="permutation")["verdict"] == "unchecked"
    assert one("correlation_p", p, rho=r, n=4, method="permutation")["verdict"] == "impossible"


@pytest.mark.parametrize(
    "inputs", [{"values": ["0.5", "-0.5", "0.1"], "rule": "positive"}, {"values": ["Yes", "No", "Yes"]}]
)
def test_a_rule_that_is_missing_or_not_understood_is_no_finding(one, inputs):
    with pytest.raises(InputError, match="rule"):
        one("count", "2/3", **inputs)
