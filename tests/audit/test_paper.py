"""The bundled claims, against answers worked out separately."""

import re

import polars as pl
import pytest

from ebstar._bundled import DATA
from ebstar.audit import audit, summarise


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    return audit(warehouse=tmp_path_factory.mktemp("empty"))


@pytest.fixture(scope="module")
def with_pilot(pilot):
    return audit(warehouse=pilot)


def row(results, name):
    return results.filter(id=name).row(0, named=True)


def verdicts(results, prefix):
    return results.filter(pl.col("id").str.starts_with(prefix))["verdict"].to_list()


@pytest.mark.parametrize(
    ("name", "verdict", "recomputed", "said"),
    [
        ("t25-p/1b", "consistent", "0.00216", ""),
        ("t6-p/tab order", "inconsistent", "0.00048 to 0.00065", "n = 29"),
        ("t7-p/160m", "impossible", "0.428", "n = 96"),
        ("t17-specificity/160m", "inconsistent", "-0.0010 to 0.0010", ""),
        ("t23-mean-all/160m", "inconsistent", "0.847 to 0.848", ""),
        ("t42-rho/color contrast/early", "impossible", "nearest 0.894", ""),
        ("t42-footer", "inconsistent", "29 of 36", ""),
        ("t1-d/nonsense", "unchecked", None, "size of each control group"),
    ],
)
def test_known_answers(printed, name, verdict, recomputed, said):
    found = row(printed, name)
    assert (found["verdict"], found["recomputed"]) == (verdict, recomputed)
    assert said in (found["detail"] or "")


def test_every_binomial_p_of_table_25_holds(printed):
    assert verdicts(printed, "t25-p/") == ["consistent"] * 14


def test_every_table_with_results_is_covered(printed):
    without_results = {18, 37, 38}
    assert {f"Table {n}" for n in range(1, 47) if n not in without_results} <= set(printed["where"])
    assert printed.filter(pl.col("verdict") != "unchecked").height >= 300


def test_claims_about_the_authors_data_wait_for_that_data(printed):
    waiting = printed.filter(check="data")
    assert set(waiting["verdict"]) == {"unchecked"}
    assert waiting["detail"].str.contains("ebstar import").all()


def test_table_19_reproduces_from_the_pilot(with_pilot):
    assert verdicts(with_pilot, "t19-data") == ["consistent"] * 24 * 6


def test_table_7_matches_96_rows_and_not_8_checkpoints(with_pilot):
    described = with_pilot.filter(pl.col("id").str.contains("^t7-data-(rho|p)/"))
    assert described["verdict"].to_list() == ["inconsistent"] * 6
    assert described["detail"].str.contains("n = 96").all()
    assert row(with_pilot, "t7-data-p-96-rows/160m")["verdict"] == "consistent"


def test_the_pilot_few_shot_and_ablation_tables_reproduce(with_pilot):
    assert {v for table in (11, 14, 15, 16) for v in verdicts(with_pilot, f"t{table}-data")} == {"consistent"}


def test_the_summary_counts_every_check(printed):
    assert summarise(printed).drop("topic", "where").sum_horizontal().sum() == printed.height


def test_the_documented_counts_are_current(with_pilot):
    page = (DATA.parent / "docs" / "auditing.md").read_text(encoding="utf-8")
    documented = {
        verdict: int(n.replace(",", "")) for n, verdict in re.findall(r"\*\*([\d,]+) (\w+)\*\*", page)
    }
    assert documented == dict(with_pilot["verdict"].value_counts().rows())
