"""A short test, run on every load, that the engine gives this model's own answers."""

from typing import Any

import numpy as np
import torch

from ebstar.errors import first_line
from ebstar.extract.engine import Engine
from ebstar.extract.model import Model
from ebstar.extract.requests import Ablation, Bind, Generate, Outputs, Score

# Two texts that share a prefix and so branch inside one row. Tokens recur at other positions.
_TEXTS = ((3, 14, 15, 3, 26, 15, 35, 8), (3, 14, 27, 18, 28, 1))


class PlainAnswers:
    """What plain eager Hugging Face computes, taken before TransformerLens wraps the model."""

    def __init__(self, network: Any) -> None:
        self.bsi, self.scores = {}, {}
        size = network.get_input_embeddings().weight.shape[0]
        for text in (tuple(token % size for token in text) for text in _TEXTS):
            with torch.no_grad():
                tokens = torch.tensor([text], device=network.device)
                output = network(input_ids=tokens, output_attentions=True, use_cache=False)
            log_probs = output.logits[0, -3:-1].float().log_softmax(-1)[[0, 1], text[-2:]]
            self.scores[Score(text[:-2], text[-2:])] = log_probs.mean().item()
            pairs = torch.stack([pattern[0, :, 3, 2] for pattern in output.attentions])
            self.bsi[Bind(text[:-2], 2, 4, 0)] = pairs.float().cpu().numpy()

    def fault(self, model: Model) -> str | None:
        """Why the engine does not give these answers, or None if it does."""
        exact = model.dtype == torch.float32 and torch.get_float32_matmul_precision() == "highest"
        engine, writing = Engine(model), [Generate(request.prompt, 2) for request in self.scores]
        try:
            # `Outputs` fails where the hook that ablation needs never fires.
            bound = engine.run([*self.bsi, Outputs(writing[0].prompt)])
            # The second of two ablations reuses the first's lower layers.
            answers = engine.run_ablated([*self.scores, *writing], [Ablation(), Ablation()])[1]
            ours = [[*bound[request].bsi.ravel()] for request in self.bsi]
            ours.append([answers[request] for request in self.scores])
            plain: list[Any] = [*(bsi.ravel() for bsi in self.bsi.values()), [*self.scores.values()]]
            # Rounding in lower precision is as large as a fault would be, so there only running is tested.
            if not exact or np.allclose(np.hstack(ours), np.hstack(plain), atol=0.02, equal_nan=True):
                return None
        except (RuntimeError, ValueError, TypeError, AttributeError, IndexError, KeyError) as error:
            return f"{type(error).__name__}: {first_line(error)}"
        return "its attention patterns or logits differ from those that Hugging Face gives"
