import json

import pytest

from ebstar import InputError
from ebstar.prompts import lint_prompts, load_prompts, new_prompts


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv"])
def test_the_example_is_the_same_faultless_set_in_every_format(tmp_path, suffix):
    path, _ = new_prompts(tmp_path / "other" / f"a{suffix}")
    assert load_prompts(path) == load_prompts(new_prompts(tmp_path / "a")[0])
    assert lint_prompts(path).findings == ()


@pytest.mark.parametrize("name", ["a.yaml", "a.csv"])
def test_a_set_for_own_terms_loads_and_the_lint_says_what_is_left(cli, tmp_path, write, name):
    listed = write("t.txt", "café: {wall}\n")
    assert cli("prompts", "new", tmp_path / name, "--terms", listed, "--term", "no").returncode == 0
    assert list(load_prompts(tmp_path / name).terms) == ["café: {wall}", "no"]
    errors = {f.check for f in lint_prompts(tmp_path / name).findings if f.severity == "error"}
    assert errors == {"placeholder", "missing-rubric"}


@pytest.mark.parametrize("existing", ["a.yaml", "a.terms.yaml", "a.terms.csv"])
def test_nothing_is_overwritten_or_left_half_written(cli, tmp_path, write, existing):
    mine = write(existing, "mine")
    result = cli("prompts", "new", tmp_path / "a.yaml")
    assert result.returncode == 2
    assert "already exists" in result.stderr
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")


def test_a_term_that_a_spreadsheet_would_run_is_not_written_to_a_table(tmp_path):
    with pytest.raises(InputError, match="spreadsheet"):
        new_prompts(tmp_path / "a.csv", terms=["=1+1"])


@pytest.mark.parametrize("name", ["pilot", "controls"])
def test_show_prints_a_file_that_loads_as_the_same_set(cli, write, name):
    copy, original = load_prompts(write("a.jsonl", cli("prompts", "show", name).stdout)), load_prompts(name)
    assert (copy.prompts, copy.terms) == (original.prompts, original.terms)


def test_ls_counts_the_prompts_of_each_bundled_set(cli):
    first = json.loads(cli("prompts", "ls", "--format", "json").stdout)[0]
    assert first == {"name": "canonical", "terms": 41, "recognition": 205, "generation": 246, "binding": 0}
