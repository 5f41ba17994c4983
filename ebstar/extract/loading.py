"""Load a checkpoint folder into TransformerLens, and check that it still computes what Hugging Face does."""

import hashlib
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers
from safetensors import safe_open
from tokenizers import Tokenizer
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.model_bridge.generalized_components import JointQKVAttentionBridge

from ebstar.errors import EbstarError, InputError, first_line
from ebstar.extract.centring import centre
from ebstar.extract.devices import choose_device, is_out_of_memory
from ebstar.extract.kernels import speed_up
from ebstar.extract.model import Model
from ebstar.extract.packing import ROW_WIDTH
from ebstar.extract.parity import PlainAnswers

log = logging.getLogger(__name__)
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size", "original_max_position_embeddings")
_NOT_BEHAVIOUR = {"transformers_version", "_name_or_path", "dtype", "torch_dtype", "use_cache"}


def load_model(
    name: str,
    folder: Path,
    tokenizer_folder: Path | None = None,
    *,
    device: str | None = None,
    dtype: str = "float32",
    bos: bool | None = None,
    trust_remote_code: bool = False,
) -> Model:
    """Without `bos`, a beginning-of-text token is prepended if the tokenizer has one."""
    where = choose_device(device)
    torch.set_float32_matmul_precision("high" if dtype == "tf32" else "highest")
    precision = getattr(torch, "float32" if dtype == "tf32" else dtype)
    network, tokenizer = _read(name, folder, tokenizer_folder or folder, precision, trust_remote_code)
    if bos and tokenizer.bos_token_id is None:
        raise InputError(f"{name} has no beginning-of-text token to prepend. Use --no-bos.")
    config = network.config.get_text_config()
    ends = [tokenizer.eos_token_id, network.generation_config.eos_token_id]
    context = getattr(config, "max_position_embeddings", None) or 2**31
    window = min([context, *filter(None, (getattr(config, field, None) for field in _WINDOWS))])
    stops = sorted({int(token) for end in ends if end is not None for token in np.ravel(end)})
    reader = _plain_tokenizer(tokenizer)
    facts: dict[str, Any] = {
        "fingerprint": _fingerprint(network, reader, stops),
        "bos": None if bos is False else tokenizer.bos_token_id,
        "tokenizer": reader,
        "n_params": network.num_parameters(),
        "stops": frozenset(stops),
    }
    try:
        plain = PlainAnswers(network.to(where))
        bridge = _bridge(folder, network, tokenizer, trust_remote_code)
        centre(bridge)
        speed_up(bridge, where, precision)
    except Exception as error:  # TransformerLens has no error type for an architecture that it cannot wrap
        if is_out_of_memory(error):
            raise EbstarError(f"{name} does not fit in {where} memory. Use another --device.") from error
        raise InputError(f"{name} ({config.model_type}) is not supported: {first_line(error)}") from error
    model = Model(
        bridge,
        device=where,
        dtype=precision,
        context=context,
        # GPT-Neo measures its window in columns, not positions, so a packed row could cross it.
        packed_length=0 if hasattr(config, "window_size") and window < 8 * ROW_WIDTH else window,
        **facts,
    )
    if reason := plain.fault(model) if model.packed_length else "its attention window is short":
        model.packed_length = 0
        if fault := plain.fault(model):
            raise InputError(
                f"{name} ({config.model_type}) is not supported through TransformerLens: {fault}"
            )
        log.warning("%s cannot be packed (%s), so its prompts run one at a time, more slowly.", name, reason)
    # Batches are sized by the GPU's free memory, which leaves out what torch kept of the last checkpoint.
    torch.cuda.empty_cache()
    return model


def _read(
    name: str, folder: Path, tokenizer_folder: Path, dtype: torch.dtype, trust: bool
) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options, reading = {"trust_remote_code": trust}, f"{name} from {folder}"
    try:
        # Memory-mapping would keep the stored weights resident beside their float32 copies.
        with patch("transformers.modeling_utils.safe_open", _open_unmapped):
            network, report = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, attn_implementation="eager", output_loading_info=True, **options
            )
        reading = f"a tokenizer for {name} from {tokenizer_folder} (--tokenizer names another)"
        tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder, **options)
    except Exception as error:  # each file format raises its own type
        if "trust_remote_code" in str(error):
            raise InputError(f"{name} needs its own code. Read it, then pass --trust-remote-code.") from error
        raise InputError(f"Could not load {reading}: {first_line(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{folder} lacks {len(missing)} of the model's tensors, such as {missing[0]}.")
    if not tokenizer.is_fast or not tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise InputError(
            f"{tokenizer_folder} has no fast tokenizer (tokenizer.json). Name one with --tokenizer."
        )
    if len(tokenizer) > network.get_input_embeddings().weight.shape[0]:
        raise InputError(
            f"The tokenizer in {tokenizer_folder} has more tokens than {name}. Check --tokenizer."
        )
    return network.eval().requires_grad_(False), tokenizer


def _plain_tokenizer(tokenizer: Any) -> Tokenizer:
    """The tokenizer without any truncation or padding that was saved with it."""
    plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    plain.no_truncation()
    plain.no_padding()
    plain.encode_special_tokens = True
    return plain


def _open_unmapped(*arguments: Any, **options: Any) -> Any:
    return safe_open(*arguments, **{**options, "backend": "pread"})


def _bridge(folder: Path, network: Any, tokenizer: Any, trust: bool) -> Any:
    split = JointQKVAttentionBridge.set_original_component

    def split_and_free(attention: Any, original: Any) -> None:
        """The bridge copies a fused QKV matrix into three and keeps all four: a fifth more memory."""
        split(attention, original)
        if fused := attention.submodules.get("qkv"):
            weight = original.get_submodule(fused.name).weight
            weight.data = weight.new_empty(0)

    with patch.object(JointQKVAttentionBridge, "set_original_component", split_and_free):
        return TransformerBridge.boot_transformers(
            str(folder), hf_model=network, tokenizer=tokenizer, trust_remote_code=trust
        )


def _fingerprint(network: Any, tokenizer: Tokenizer, stops: list[int]) -> str:
    """Hub revisions have served the same weights under different names, so hash what was loaded."""

    def tensor_hash(tensor: torch.Tensor) -> str:
        return hashlib.sha256(tensor.detach().reshape(-1).view(torch.uint8).numpy().data).hexdigest()

    with ThreadPoolExecutor(4) as pool:
        tensors = list(pool.map(tensor_hash, network.parameters()))
    saved = json.loads((Path(network.name_or_path) / "config.json").read_text(encoding="utf-8"))
    config = {key: value for key, value in saved.items() if key not in _NOT_BEHAVIOUR}
    merges = json.loads(tokenizer.to_str())["model"].get("merges")
    content = json.dumps([tensors, config, tokenizer.get_vocab(), merges, stops], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:32]
