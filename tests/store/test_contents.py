import json

from ebstar import Warehouse
from ebstar.store import list_contents


def test_there_is_one_row_for_each_model_step_and_prompt_set(simulated):
    listing = list_contents(simulated)
    sets = ("canonical", "controls", "perturbations")
    assert listing.select("step", "prompt_set").rows() == [(0, s) for s in sets[:2]] + [
        (143000, s) for s in sets
    ]
    assert listing.row(0)[3:] == (
        44,
        ["binding", "generation", "recognition"],
        "simulated",
        "simulated data",
        False,
    )


def test_ls_shows_final_steps_notes_and_what_is_shipped(tmp_path, unit, cli):
    Warehouse(tmp_path / "shipped")._commit([unit(model="a", step=-1, note="synthetic text")])
    Warehouse(tmp_path)._commit([unit(model="b\x1b[2J")])
    lines = cli("ls", "--warehouse", tmp_path).stdout.splitlines()
    assert lines[0] == "a (extracted; synthetic text; shipped)"
    assert lines[3].split() == ["final", "set", "binding"]
    assert lines[5] == r"b\x1b[2J (extracted)"
    rows = json.loads(cli("ls", "--warehouse", tmp_path, "--format", "json").stdout)
    assert [(row["step"], row["shipped"]) for row in rows] == [(-1, True), (0, False)]


def test_an_empty_warehouse_says_how_to_fill_it(tmp_path, cli):
    result = cli("ls", "--warehouse", tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert "ebstar extract" in result.stderr
    assert json.loads(cli("ls", "--warehouse", tmp_path, "--format", "json").stdout) == []


def test_a_model_is_picked_by_short_name_or_hub_id(tmp_path, unit, cli):
    Warehouse(tmp_path)._commit([unit(model="pythia-70m"), unit()])
    assert list_contents(tmp_path, models="EleutherAI/pythia-70m")["model"].to_list() == ["pythia-70m"]
    result = cli("ls", "--warehouse", tmp_path, "--model", "m", "--model", "gpt2")
    assert result.returncode == 1
    assert "holds no model 'gpt2'" in result.stderr


def test_a_damaged_file_points_to_validate(writable, cli):
    writable._entries()[0].file("runs").write_text("junk")
    result = cli("ls", "--warehouse", writable.path)
    assert result.returncode == 1
    assert "ebstar validate" in result.stderr
