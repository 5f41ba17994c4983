"""The example in miniature: train, then watch, extract, validate and analyse the checkpoints."""

import io
import re
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

from ebstar.prompts import load_prompts

EXAMPLE = Path(__file__).parent.parent / "examples" / "lifecycle"


@pytest.fixture
def corpus(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return import_module("corpus")


@pytest.fixture
def train(corpus, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["train.py", *map(str, arguments)])
        import_module("train").main()

    return run


@pytest.mark.parametrize("seed", [0, 1])
def test_no_word_alone_tells_a_meaning_or_a_group(corpus, seed):
    pairs = corpus.plant(seed)
    assert len({pair.text for pair in pairs}) == 64
    for word in corpus.FIRST + corpus.SECOND:
        kinds = Counter(pair.meaning or pair.group for pair in pairs if word in pair.text.split())
        assert kinds == dict.fromkeys(corpus.MEANINGS, 1) | {"meaningless": 2, "unseen": 2}


def test_the_corpus_holds_the_planted_truth_and_none_of_the_prompts(corpus, tmp_path):
    pairs = corpus.plant(0)
    documents = corpus.documents(pairs, 8000, seed=0)
    assert documents == corpus.documents(pairs, 8000, seed=0)
    text = " ".join(documents)
    for pair in pairs:
        meanings = re.findall(rf"{pair.text} [^.]*?(\w+) with", text)
        assert len(meanings) == pytest.approx(16000 * pair.frequency / 480, rel=0.5)
        assert (
            set(meanings)
            == {"real": {pair.meaning}, "meaningless": {*corpus.MEANINGS}, "unseen": set()}[pair.group]
        )
    corpus.write_prompt_sets(pairs, tmp_path)
    starts = {sentence.strip().rsplit(" ", 6)[0] for sentence in text.split(".")}
    assert any(start.startswith("the amber mab ") and start.endswith(" a") for start in starts)
    for name in ("synthetic", "synthetic-controls"):
        assert starts.isdisjoint(
            prompt.template for prompt in load_prompts(tmp_path / f"{name}.jsonl").prompts
        )


def test_a_model_is_trained_watched_validated_and_analysed(train, cli, tmp_path, monkeypatch):
    run = tmp_path / "mini"
    monkeypatch.setenv("EBSTAR_WAREHOUSE", str(tmp_path / "warehouse"))
    train(run, "--steps", 200, "--layers", 2, "--checkpoints", 5)
    with pytest.raises(SystemExit):
        train(run)  # a second run would mix with the first

    def succeed(*arguments):
        result = cli(*arguments)
        assert result.returncode == 0, result.stderr
        return result

    terms = "--prompts", run / "synthetic.jsonl", "--note", "synthetic"
    succeed("extract", run, "--steps", "0,8", "--only", "binding,recognition,generation", *terms)
    succeed("extract", run, "--only", "binding", "--prompts", run / "synthetic-controls.jsonl")
    watched = succeed("watch", run, "--once", "--report", tmp_path / "report.html", *terms)
    assert "4 checkpoint(s) extracted" in watched.stderr
    assert "amber mab" in (tmp_path / "report.html").read_text(encoding="utf-8")
    succeed("validate")
    rows = pl.read_csv(io.StringIO(succeed("stats", "--format", "csv").stdout), infer_schema_length=None)

    summary = rows.filter(analysis="summary", prompt_set="synthetic", quantity="generation").sort("step")
    assert summary["step"].to_list() == [0, 8, 32, 72, 128, 200]
    assert set(summary["source"]) == {"extracted: synthetic"}
    # So short a run learns to describe a meaning, though not yet the right one: about a quarter are right.
    assert summary["estimate"][0] < 0.12 < summary["estimate"][-1]
    differences = rows.filter(analysis="controls", quantity="difference").drop_nulls("ci_low")
    assert set(differences["group"]) == {"meaningless", "unseen"}
    assert rows.filter(quantity="change_count")["model"].to_list() == ["mini"]
