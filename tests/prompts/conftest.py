import json
import logging

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers


@pytest.fixture
def write(tmp_path):
    """Write text, bytes, or a list of rows as JSONL."""

    def run(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return run


@pytest.fixture
def log(caplog, monkeypatch):
    """The package's messages, even after the command line has given its logger a handler of its own."""
    monkeypatch.setattr(logging.getLogger("ebstar"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("ebstar"), "propagate", True)
    caplog.set_level(logging.INFO, "ebstar")
    return caplog


@pytest.fixture
def word_tokenizer(tmp_path):
    """A model folder whose tokenizer makes one token of each word."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    (folder := tmp_path / "model").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
