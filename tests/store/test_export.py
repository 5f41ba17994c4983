import csv
import io
import json
import sys

import polars as pl
import pyarrow.parquet as pq
import pytest

from ebstar import EbstarError, InputError, Warehouse
from ebstar.store import export
from ebstar.store.schema import TABLES


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def exported(store, table, format, stream=io.BytesIO):
    export(store, table, out := stream(), format=format)
    return out.getvalue()


@pytest.mark.parametrize("table", TABLES)
def test_every_format_holds_every_row_across_batches(simulated, table, monkeypatch):
    expected = simulated.scan(table).collect()
    monkeypatch.setattr(sys.modules["ebstar.store.export"], "_BATCH_ROWS", expected.height // 3 + 1)
    assert pl.DataFrame(pq.read_table(io.BytesIO(exported(simulated, table, "parquet")))).equals(expected)
    header, *rows = csv.reader(io.StringIO(exported(simulated, table, "csv").decode()))
    assert (header, len(rows)) == (expected.columns, expected.height)
    records = [json.loads(line) for line in exported(simulated, table, "jsonl").splitlines()]
    assert pl.DataFrame(records, expected.drop("finished", strict=False).schema).equals(
        expected.drop("finished", strict=False)
    )


def test_lists_and_every_digit_survive_csv(simulated):
    rows = list(csv.DictReader(io.StringIO(exported(simulated, "binding", "csv").decode())))
    expected = simulated.scan("binding").collect()
    for column in ("eb_per_layer", "eb_star"):
        assert [json.loads(row[column] or "null") for row in rows] == expected[column].to_list()


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(tmp_path, unit):
    terms = ["+a", "-b", "=SUM(1)", "@c", 'd, "e"\nf']
    Warehouse(tmp_path)._commit(unit(term=term, step=-1, model=f"m{i}") for i, term in enumerate(terms))
    rows = list(csv.DictReader(io.StringIO(exported(tmp_path, "binding", "csv").decode())))
    assert [row["term"] for row in rows] == [f"'{term}" for term in terms[:4]] + terms[4:]
    assert {row["step"] for row in rows} == {"-1"}
    assert [json.loads(line)["term"] for line in exported(tmp_path, "binding", "jsonl").splitlines()] == terms


def test_a_terminal_gets_no_control_characters_and_no_parquet(tmp_path, unit):
    Warehouse(tmp_path)._commit([unit(term="a\x1b[2J")])
    assert rb"a\x1b[2J" in exported(tmp_path, "binding", "csv", Terminal)
    with pytest.raises(InputError, match="--out"):
        exported(tmp_path, "binding", "parquet", Terminal)


def test_the_command_filters_and_takes_the_format_from_the_suffix(tmp_path, unit, cli):
    Warehouse(tmp_path)._commit([unit(0.1), unit(0.2, model="n"), unit(0.3, model="n", prompt_set="other")])
    command = "export", "binding", "--warehouse", tmp_path, "--model", "n"
    assert cli(*command, "--out", tmp_path / "new" / "a.parquet").stdout == ""
    assert pl.read_parquet(tmp_path / "new" / "a.parquet")["eb_star"].to_list() == [0.3, 0.2]
    assert json.loads(cli(*command, "--prompts", "set", "--format", "jsonl").stdout)["eb_star"] == 0.2


def test_a_failed_export_leaves_the_earlier_file(writable, tmp_path):
    out = tmp_path / "out" / "binding.csv"
    export(writable, "binding", out)
    before = out.read_bytes()
    [entry for entry in writable._entries() if "binding" in entry.rows][-1].file("binding").unlink()
    with pytest.raises(EbstarError, match="ebstar validate"):
        export(writable, "binding", out)
    assert [file.read_bytes() for file in out.parent.iterdir()] == [before]


def test_wrong_calls_are_refused(writable, cli, files_of):
    before = files_of(writable)
    for arguments, message in [
        (["bsi"], "no table 'bsi'"),
        (["runs", "--format", "xlsx"], "no format 'xlsx'"),
        (["runs", "--out", writable.path / "runs.xlsx"], "no format 'xlsx'"),
        (["runs", "--out", writable.path], "is a folder"),
        (["runs", "--out", writable._entries()[0].file("runs")], "belongs to the warehouse"),
    ]:
        result = cli("export", *arguments, "--warehouse", writable.path)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr
    assert files_of(writable) == before
