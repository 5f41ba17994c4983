import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

from ebstar.sweep.watch_files import snapshot, why_unfinished


def write_safetensors(path):
    save_file({"a": np.ones(40, np.float32), "b": np.ones(8, np.float32)}, path, {"format": "pt"})


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", "tensors" * 20)


@pytest.fixture(params=["safetensors", "sharded safetensors", "bin", "sharded bin"])
def checkpoint(request, tmp_path):
    stem, suffix, write = ("model", "safetensors", write_safetensors)
    if "bin" in request.param:
        stem, suffix, write = ("pytorch_model", "bin", write_zip)
    names = [f"{stem}.{suffix}"]
    if "sharded" in request.param:
        names = [f"{stem}-0000{shard}-of-00002.{suffix}" for shard in (1, 2)]
        (tmp_path / f"{stem}.{suffix}.index.json").write_text(
            json.dumps({"weight_map": dict(enumerate(names))})
        )
    for name in names:
        write(tmp_path / name)
    (tmp_path / "config.json").write_text('{"model_type": "gpt_neox"}')
    (tmp_path / "tokenizer.json").write_text('{"version": "1.0"}')
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": "<s>"}')
    return tmp_path


def test_a_checkpoint_is_unfinished_until_the_last_byte_of_every_file(checkpoint):
    for file in list(checkpoint.iterdir()):
        content = file.read_bytes()
        for length in (0, 4, 9, len(content) // 2, len(content) - 1):
            file.write_bytes(content[:length])
            assert why_unfinished(checkpoint) == f"{file.name} is incomplete"
        file.write_bytes(content)
    assert why_unfinished(checkpoint) is None


def test_any_absent_file_but_the_tokenizer_leaves_it_unfinished(checkpoint):
    for file in list(checkpoint.iterdir()):
        content = file.read_bytes()
        file.unlink()
        assert (why_unfinished(checkpoint) is None) == (file.name == "tokenizer.json")
        file.write_bytes(content)


def test_the_snapshot_follows_the_model_and_ignores_the_trainers_own_state(checkpoint):
    before = snapshot(checkpoint)
    for name in ("optimizer.pt", "trainer_state.json", "training_args.bin", "rng_state.pth"):
        (checkpoint / name).write_text("{")
    assert snapshot(checkpoint) == before
    (checkpoint / "config.json").write_text("{}")
    assert snapshot(checkpoint) != before


def test_a_deleted_checkpoint_has_no_files(tmp_path):
    assert not snapshot(tmp_path / "gone")
    assert "no model.safetensors" in why_unfinished(tmp_path / "gone")
