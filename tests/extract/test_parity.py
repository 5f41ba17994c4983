"""The engine against a plain eager Hugging Face loop."""

import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from plain import Plain

from ebstar import EbstarError, InputError
from ebstar.extract.ablation import _mean_outputs
from ebstar.extract.engine import Engine
from ebstar.extract.experiments import measure
from ebstar.extract.loading import load_model
from ebstar.extract.questions import Question
from ebstar.extract.requests import Ablation
from ebstar.extract.settings import BASELINE_PARTS, Settings
from ebstar.prompts import load_prompts

GROUPED = {"num_key_value_heads": 2}
PACKED = {
    "gpt_neox": {},
    "olmo": {"clip_qkv": 1.5},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True},
    "smollm3": {**GROUPED, "no_rope_layer_interval": 2},
    "qwen2": GROUPED,
    "gemma2": {**GROUPED, "head_dim": 8, "final_logit_softcapping": 2.0, "attn_logit_softcapping": 5.0},
}
UNPACKED = {
    "mistral": {**GROUPED, "sliding_window": 6},
    "bloom": {},
    "gpt_neo": {"attention_types": [[["global", "local", "global"], 1]], "window_size": 6},
}


def pilot(max_tokens):
    """Generations of unequal length, so that rows leave the batch at different steps."""
    prompts = load_prompts("pilot")
    lengths = [
        {"max_tokens": max_tokens - 2 * (n % 3)} if p.max_tokens else {}
        for n, p in enumerate(prompts.prompts)
    ]
    changed = [
        prompt.model_copy(update=update) for prompt, update in zip(prompts.prompts, lengths, strict=True)
    ]
    return replace(prompts, prompts=tuple(changed))


def plain_answer(plain, prompt):
    if prompt.choices:
        return [plain.log_prob(prompt.template, choice) for choice in prompt.choices]
    return plain.generate(prompt.template, prompt.max_tokens)


def assert_same_answer(row, expected, tolerance):
    if isinstance(expected, str):
        assert row["text"] == expected
    else:
        assert row["log_probs"] == pytest.approx(expected, abs=tolerance)


def assert_matches_plain(model, plain, prompts, tolerance, batch_sizes=(None, 1, 90)):
    by_key = {(prompt.term, prompt.prompt_id): prompt for prompt in prompts.prompts}
    patterns = {key: plain.patterns(prompt.template) for key, prompt in by_key.items()}
    answers = {key: plain_answer(plain, prompt) for key, prompt in by_key.items()}
    for seed, batch_tokens in enumerate(batch_sizes):
        shuffled = replace(prompts, prompts=tuple(random.Random(seed).sample(prompts.prompts, len(by_key))))
        results = measure(Engine(model, batch_tokens), shuffled, BASELINE_PARTS, Settings())
        tables = results["binding"].tables
        assert tables["binding"]["eb_star"].count() == len(by_key)
        for row in tables["binding"].iter_rows(named=True):
            bsi = plain.bsi(patterns[row["term"], row["prompt_id"]], row["span_start"], row["n_tokens"])
            stored = (
                tables["head_bsi"].filter(term=row["term"], prompt_id=row["prompt_id"]).sort("layer", "head")
            )
            np.testing.assert_allclose(stored["bsi"], bsi.ravel(), atol=tolerance)
            assert row["eb_star"] == pytest.approx((bsi.max(1) - bsi.mean(1)).max(), abs=tolerance)
        rows = [row for task in BASELINE_PARTS[1:] for row in results[task].tables["scores"].to_dicts()]
        assert len(rows) == len(by_key)
        for row in rows:
            assert_same_answer(row, answers[row["term"], row["prompt_id"]], tolerance)


def assert_ablations_match_plain(model, plain, ablations):
    prompts = pilot(8)
    questions = [Question(model, prompt, prompts.term_of(prompt)) for prompt in prompts.prompts[:4]]
    answers = Engine(model).run_ablated([r for question in questions for r in question.requests], ablations)
    for ablation, found in zip(ablations, answers, strict=True):
        with plain.ablated(ablation.heads, ablation.means):
            for question in questions:
                assert_same_answer(question.row(found), plain_answer(plain, question.prompt), 1e-4)
    assert len({tuple(questions[0].row(found)["log_probs"]) for found in answers}) == len(ablations)


@pytest.mark.parametrize("model_type", [*PACKED, *UNPACKED])
def test_each_architecture_matches_hugging_face_intact_and_ablated(model_type, save_tiny, tmp_path):
    folder = save_tiny(tmp_path, model_type, **{**PACKED, **UNPACKED}[model_type])
    model, plain = load_model(model_type, folder), Plain(folder, bos=True)
    assert (model.packed_length > 100) == (model_type in PACKED)
    assert_matches_plain(model, plain, pilot(8), 1e-4, (None, 1, 90) if model_type in PACKED else (None,))
    # Heads 0 and 1 share their keys in the grouped models. The order makes later sets reuse lower layers.
    sets = [((1, 0),), ((2, 1), (2, 2)), ((0, 3), (2, 0)), ((1, 1), (2, 3)), ((2, 0),)]
    assert_ablations_match_plain(model, plain, [Ablation(heads) for heads in sets])


@pytest.mark.parametrize(
    ("name", "bos"), [("pythia-70m", True), ("gpt2", True), ("smollm2-135m-instruct", False)]
)
def test_real_models_match_hugging_face_at_any_batch_size_and_order(name, bos, downloaded):
    folder = downloaded(name)
    # Pythia's late attention logits are so large that float32 rounding alone moves a weight by 1e-3.
    tolerance = 5e-3 if "pythia" in name else 2e-4
    assert_matches_plain(
        load_model(name, folder, bos=bos), Plain(folder, bos), pilot(6), tolerance, (None, 40)
    )


def test_pythia_is_nearer_to_float64_than_plain_float32_is(downloaded):
    folder, prompts = downloaded("pythia-70m"), load_prompts("pilot")
    model, single, double = load_model("pythia-70m", folder), Plain(folder, True), Plain(folder, True)
    double.network.double()
    asked = [prompt for prompt in prompts.prompts if prompt.choices]
    ours = measure(Engine(model), prompts, ["recognition"], Settings())["recognition"].tables["scores"]
    theirs, exact = (np.ravel([plain_answer(plain, p) for p in asked]) for plain in (single, double))
    assert np.linalg.norm(ours["log_probs"].explode() - exact) < np.linalg.norm(theirs - exact) / 2


def test_centring_leaves_an_odd_number_of_rotated_dimensions_alone(save_tiny, tmp_path):
    folder = save_tiny(tmp_path, hidden_size=48)  # a quarter of 12 dimensions a head, which rounds up to 4
    assert_matches_plain(load_model("odd", folder), Plain(folder, bos=True), pilot(8), 1e-4, (None,))


def test_mean_ablation_puts_the_heads_mean_output_in_its_place(tiny, tiny_model):
    plain, prompts, seen = Plain(tiny_model, bos=True), pilot(8), [[], [], []]
    hooks = [
        module.register_forward_pre_hook(lambda _, inputs, outputs=outputs: outputs.append(inputs[0][0, 1:]))
        for module, outputs in zip(plain.projections(), seen, strict=True)
    ]
    for template in {prompt.template for prompt in prompts.prompts}:
        plain.patterns(template)
    for hook in hooks:
        hook.remove()
    expected = np.stack([torch.cat(outputs).mean(0).reshape(4, -1) for outputs in seen])
    means = _mean_outputs(Engine(tiny), prompts)
    np.testing.assert_allclose(means, expected, atol=1e-4)
    heads = ((1, 2), (2, 0))
    assert_ablations_match_plain(tiny, plain, [Ablation(heads, means), Ablation(heads)])


def test_other_spans_previous_token_and_entropy_come_from_the_same_patterns(tiny, tiny_model):
    plain, prompts = Plain(tiny_model, bos=True), load_prompts("pilot")
    tables = measure(Engine(tiny), prompts, ["binding"], Settings())["binding"].tables
    previous, entropies = [], []
    for prompt, row in zip(prompts.prompts, tables["binding"].to_dicts(), strict=True):
        patterns, start, k = plain.patterns(prompt.template), row["span_start"], row["n_tokens"]
        term, length = set(range(start, start + k)), patterns.shape[-1]
        others = [
            plain.bsi(patterns, at, k)
            for at in range(1, length - k + 1)
            if term.isdisjoint(range(at, at + k))
        ]
        assert row["other_eb_star"] == pytest.approx([(b.max(1) - b.mean(1)).max() for b in others], abs=1e-4)
        previous += [patterns[:, :, at, at - 1] for at in range(2, length) if not {at, at - 1} <= term]
        attention = patterns[:, :, start + k - 1, : start + k]
        entropies.append(-(attention * np.log(attention)).sum(-1))
        assert row["entropy"] == pytest.approx(entropies[-1].mean(), abs=1e-4)
    np.testing.assert_allclose(tables["heads"]["previous_token"], np.mean(previous, 0).ravel(), atol=1e-4)
    np.testing.assert_allclose(tables["heads"]["entropy"], np.mean(entropies, 0).ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        ("model.Model.forward", KeyError("no such hook"), "not supported.*KeyError: 'no such hook'"),
        ("loading.speed_up", RuntimeError("DefaultCPUAllocator: can't allocate memory"), "does not fit"),
    ],
)
def test_a_failed_load_names_its_cause(step, error, message, tiny_model):
    with patch(f"ebstar.extract.{step}", side_effect=error), pytest.raises(EbstarError, match=message):
        load_model("tiny", tiny_model)


def test_a_model_without_attention_is_refused_by_name(save_tiny, tmp_path):
    with pytest.raises(InputError, match=r"my-model \(mamba\) is not supported"):
        load_model("my-model", save_tiny(tmp_path, "mamba"))
