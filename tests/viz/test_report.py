import html
import re

import polars as pl
import pytest
from statsmodels.stats.multitest import multipletests

from ebstar import EbstarError, Warehouse, viz
from ebstar.stats.tidy import SCHEMA
from ebstar.stats.views.claims import evidence
from ebstar.viz.page import terms, writing
from ebstar.viz.page.claims import read_claim, sentence
from ebstar.viz.page.paper import CLAIMS
from ebstar.viz.scope import Scope


@pytest.fixture(scope="module")
def page(mixed_report):
    return mixed_report.read_text(encoding="utf-8")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(writing, "CATALOGUE", {})


def differences(estimates, p_values, source="extracted"):
    shared = {"model": "m", "prompt_set": "s", "step": 1, "quantity": "difference", "n": 41, "source": source}
    shared |= {"procedure": "calibrated", "alternative": "two-sided", "reason": "no terms"}
    rows = [shared | {"estimate": e, "p_value": p} for e, p in zip(estimates, p_values, strict=True)]
    return pl.DataFrame(rows, schema=SCHEMA)


def test_sections_come_in_order_with_the_claims_first(page):
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", page) == [
        "Claims", "Figures", "Tables", "Terms", "Audit", "Validation", "Provenance",
    ]  # fmt: skip


def test_every_figure_has_its_command_and_an_alternative_that_states_numbers(page):
    alternatives = re.findall(r'<img [^>]*alt="([^"]*)"', page)
    assert len(alternatives) == len(viz.FIGURES)
    for (name, title), text in zip(viz.FIGURES.items(), alternatives, strict=True):
        assert re.search(r"\d", html.unescape(text).removeprefix(title)), name
        assert f"<code>ebstar figures {name} --warehouse " in page


def test_a_planted_lead_is_found_and_sources_are_read_apart(mixed):
    rows, readings = read_claim(Scope(mixed), "C1-B")
    assert [reading.basis.rpartition(" (")[2][:9] for reading in readings] == ["extracted", "simulated"]
    assert all(reading.artificial for reading in readings)
    assert {reading.sentence for reading in readings} == {
        "In the one test, a term's binding goes more with its later behaviour than its earlier, "
        "which need not mean a cause."
    }
    assert rows.height == 4


def test_claims_on_the_pilot_give_the_papers_numbers_or_no_data(pilot):
    scope = Scope(pilot)
    readings = {key: read_claim(scope, key)[1][0] for key in CLAIMS}
    assert {key for key, reading in readings.items() if reading.sentence == "No data."} == {"validity", "C2"}
    assert "--prompts controls" in readings["validity"].basis
    assert readings["C3"].published.value == "+0.28 to +0.61"
    assert "3 terms can show little" in readings["C3"].sentence
    assert readings["C5"].sentence.startswith("The calibrated test cannot be run here")


def test_holm_is_applied_within_each_source_as_statsmodels_does():
    p = [0.04, 0.001, 0.3, 0.02, 0.02]
    rows = pl.concat([differences([1.0] * 6, [*p, None]), differences([1.0], [0.04], "simulated")])
    adjusted = evidence("validity", rows, ["m"])["p_adjusted"].to_list()
    assert adjusted[:5] == pytest.approx(multipletests(p, method="holm")[1])
    assert adjusted[5:] == [None, 0.04]


@pytest.mark.parametrize(
    ("estimates", "p_values", "expected"),
    [
        ([0.1], [0.01], "In the one test, {}."),
        ([-0.1], [0.01], "The one test does not show that {}; they bind less."),
        ([0.1, 0.1], [0.04, 0.04], "None of 2 tests shows that {}."),
        (
            [0.1, -0.1, 0.1],
            [0.001, 0.001, 0.5],
            "In 1 of 3 tests, {}; in 1, they bind less; 1 is inconclusive.",
        ),
        ([0.1, None], [0.01, None], "In the one test, {}; 1 more could not be run."),
        ([None], [None], "The calibrated test cannot be run here: no terms."),
    ],
)
def test_the_sentence_follows_the_sign_and_the_adjusted_p(estimates, p_values, expected):
    rows = evidence("validity", differences(estimates, p_values), ["m"])
    assert sentence(CLAIMS["validity"], rows) == expected.format(CLAIMS["validity"].holds)


def test_the_drill_down_shows_what_the_model_wrote_and_chose(pilot):
    sets, left_out = terms.drill_down(Scope(pilot))
    assert not left_out
    prompts = {prompt.name: prompt for prompt in sets["release-pilot"][0].prompts}
    stored = (
        Warehouse(pilot)
        .scan("scores")
        .filter(model="pythia-1b-deduped", step=143000, term="alt text", condition="baseline")
    )
    for row in stored.collect().iter_rows(named=True):
        prompt = prompts[row["prompt_id"]]
        (answer,) = (
            cells for cells in prompt.answers if cells[0].startswith("pythia-1b") and "143,000" in cells[0]
        )
        assert answer[5] == (row["text"] or prompt.choices[row["predicted_idx"]][0])
        assert float(answer[6]) == pytest.approx(row["score"], abs=0.005)
    assert len(prompts) == 4


@pytest.mark.parametrize("limit", [50, 400])
def test_the_drill_down_is_bounded_and_says_what_it_leaves_out(simulated, monkeypatch, limit):
    monkeypatch.setattr(terms, "MOST_ROWS", limit)
    sets, left_out = terms.drill_down(Scope(simulated))
    answers = [cells for held in sets.values() for term in held for p in term.prompts for cells in p.answers]
    assert 0 < len(answers) <= limit
    assert all(cells[0].endswith("step 143,000") for cells in answers)
    assert f"holds {len(answers)} of" in left_out


def test_the_same_warehouse_gives_the_same_page(cli, pilot, tmp_path, no_figures):
    done = cli("report", "--out", tmp_path / "new/a.html", "--jobs", 1, "--warehouse", pilot)
    assert done.stdout == f"{tmp_path / 'new/a.html'}\n"
    assert viz.report(pilot, out=tmp_path / "b.html").read_bytes() == (tmp_path / "new/a.html").read_bytes()


def test_a_failed_write_leaves_the_earlier_report(simulated, tmp_path, no_figures, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    out = tmp_path / "report.html"
    out.write_text("earlier")
    monkeypatch.setattr(type(out), "replace", full)
    with pytest.raises(EbstarError, match="No space left"):
        viz.report(simulated, out=out, prompt_sets="perturbations")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
