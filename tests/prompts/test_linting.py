import json
import random
import subprocess
import sys

import pytest
from scipy import stats

from ebstar import InputError
from ebstar.prompts import Prompt, PromptSet, bundled_names, lint_prompts
from ebstar.prompts.blind import blind_baselines

OPENING = {"term": "black hole", "task": "generation", "template": "A black hole is", "keywords": "x, y, z"}


def question(number, choices, answer, template="A black hole is"):
    fields = {"term": "black hole", "task": "recognition", "template": template}
    return Prompt(**fields, prompt_id=str(number), choices=choices, answer_idx=answer)


def faults(source, **options):
    return {(finding.severity, finding.check) for finding in lint_prompts(source, **options).findings}


@pytest.mark.parametrize("name", bundled_names())
def test_the_bundled_sets_have_no_errors(cli, name):
    result = cli("prompts", "lint", name)
    assert result.returncode == 0
    assert ": 0 errors" in result.stdout


def test_the_authors_register_fails_with_the_counts_in_its_file(cli, release):
    result = cli("prompts", "lint", release / "full/data/prompts/canonical_45terms.jsonl", "--format", "json")
    report = json.loads(result.stdout)
    accuracy = {baseline["strategy"]: baseline["accuracy"] for baseline in report["baselines"]}
    assert (result.returncode, report["ok"]) == (1, False)
    assert (accuracy["always option 1"], accuracy["always True"]) == (1, 1)
    assert (accuracy["longest"], accuracy["longest, else True"]) == (163 / 164, 204 / 205)
    assert {"blind-baseline", "never-right"} <= {finding["check"] for finding in report["findings"]}


def test_blind_strategies_split_ties_and_ignore_options_spelled_out_in_the_template():
    prompts = [
        question(1, ("aa", "bb", "c"), 0),
        question(2, ("x y z w", "hole"), 1, "A black hole: A) x y z w B) hole"),
        question(3, ("False", "True"), 1),
    ]
    measured = {b.strategy: (b.n, b.accuracy) for b in blind_baselines(prompts)}
    assert measured["longest"] == (2, (1 / 2 + 0) / 2)
    assert measured["shortest"] == (2, (0 + 1) / 2)
    assert measured["most words shared with the question"] == (2, (1 / 3 + 1) / 2)
    assert measured["always option 3"] == (1, 0)
    assert measured["always True"] == (1, 1)


def test_the_p_value_is_the_binomial_tail():
    first = blind_baselines([question(n, tuple("abcd"), 0 if n < 17 else 1) for n in range(40)])[0]
    assert first.p_value == pytest.approx(stats.binom.sf(16, 40, 0.25))


@pytest.mark.parametrize("size", [2, 6, 30])
def test_fair_sets_rarely_fail_by_luck(size):
    rng = random.Random(size)

    def fails():
        options = [tuple(f"{n} {'x' * k}" for k in rng.sample(range(1, 9), 4)) for n in range(size)]
        prompts = tuple(question(n, choices, rng.randrange(4)) for n, choices in enumerate(options))
        return not lint_prompts(PromptSet("fair", prompts)).ok

    assert sum(fails() for _ in range(100)) <= 5


@pytest.mark.parametrize(("size", "expected"), [(3, set()), (5, {"warning"}), (20, {"error"})])
def test_an_option_that_is_never_right_matters_more_as_it_recurs(size, expected):
    prompts = tuple(question(n, (f"a{n}", f"b{n}", f"c{n}", "filler"), n % 3) for n in range(size))
    assert {
        severity for severity, check in faults(PromptSet("s", prompts)) if check == "never-right"
    } == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{}], None),
        ([{"template": "A dark star is"}], ("error", "absent-term")),
        ([{"template": "A dark star is", "aliases": "dark star"}], None),
        ([{"prompt_id": "1"}, {"prompt_id": "1"}], ("error", "duplicate-id")),
        ([{}, {}], ("warning", "duplicate-prompt")),
        ([{"keywords": "hole, y, z"}], ("error", "keyword-in-prompt")),
        ([{"keywords": None}], ("error", "missing-rubric")),
        ([{"keywords": None, "control_group": "junk"}], ("warning", "missing-rubric")),
        ([{"keywords": "x, y"}], ("warning", "short-rubric")),
        ([{"contradictions": "X"}], ("warning", "rubric-conflict")),
        ([{"paraphrase": "It is x."}], ("warning", "keyword-in-prefix")),
        ([{"template": "A black hole is "}], ("warning", "trailing-space")),
        ([{"template": "A black hole is\n"}], ("warning", "trailing-space")),
        ([{"template": "A black hole\u200b is"}], ("warning", "hidden-character")),
        ([{"source_prompt_id": "absent"}], ("warning", "missing-original")),
        ([{"task": "recognition", "choices": "a | a", "answer_idx": 0}], ("error", "duplicate-option")),
    ],
)
def test_each_fault_is_found_alone(write, changes, expected):
    assert faults(write("a.jsonl", [OPENING | change for change in changes])) == {expected} - {None}


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ({"junk": "a b"}, None),
        ({"junk": "a b c d"}, ("error", "unmatched-group")),
        ({"junk": "a b c d", "pairs": "a b"}, ("warning", "unmatched-group")),
        ({"matched_junk": "a b c", "pairs": "a b"}, ("error", "unmatched-group")),
        ({"real": "star"}, ("error", "one-token-term")),
    ],
)
@pytest.mark.parametrize("source", [None, "black hole"])
def test_token_counts_are_compared_with_the_real_terms(write, word_tokenizer, controls, source, expected):
    rows = [{"term": "black hole", "template": "A black hole."}]
    rows += [
        {"term": t, "template": f"The {t}.", "control_group": g, "source_term": source}
        for g, t in controls.items()
    ]
    assert faults(write("a.jsonl", rows), tokenizer=word_tokenizer) == {expected} - {None}


def test_a_folder_without_a_tokenizer_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"no tokenizer\.json"):
        lint_prompts("pilot", tokenizer=tmp_path)


def test_a_short_name_is_looked_up(cli, monkeypatch, word_tokenizer):
    from ebstar.prompts import token_checks

    asked, tokenizer = [], token_checks.load_tokenizer(word_tokenizer)
    monkeypatch.setattr(token_checks, "load_tokenizer", lambda name: asked.append(name) or tokenizer)
    assert cli("prompts", "lint", "pilot", "--tokenizer", "smollm3-3b").returncode == 0
    assert asked == ["HuggingFaceTB/SmolLM3-3B"]


def test_the_report_gives_the_line_and_escapes_control_characters(cli, write):
    result = cli("prompts", "lint", write("a.jsonl", [OPENING, OPENING | {"template": "\x1b[2J"}]))
    assert result.returncode == 1
    assert "line 2, 'black hole', 'prompt_002': The template lacks the term" in result.stdout
    assert "\x1b" not in result.stdout


def test_the_lint_imports_neither_torch_nor_polars(word_tokenizer):
    command = [sys.executable, "-X", "importtime", "-m", "ebstar", "prompts", "lint", "pilot"]
    result = subprocess.run(
        [*command, "--tokenizer", word_tokenizer], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"tokenizers", "torch", "transformers", "polars"} == {"tokenizers"}
