"""What can be asked of a model. Requests are values, so equal ones are answered once."""

from dataclasses import dataclass, field

import numpy as np

Tokens = tuple[int, ...]
Head = tuple[int, int]


@dataclass(frozen=True)
class Bind:
    """Attention within `prompt[start:stop]`. Text begins at `first`, after any BOS. Answered by `Bound`."""

    prompt: Tokens
    start: int
    stop: int
    first: int


@dataclass(frozen=True)
class Score:
    """Answered by the mean log-probability per token of `choice` after `prompt`."""

    prompt: Tokens
    choice: Tokens


@dataclass(frozen=True)
class Generate:
    """Answered by the new tokens before any end-of-text token, or by None if a logit was not finite."""

    prompt: Tokens
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Outputs:
    """Answered by each head's output, [layer, head, d_head], summed over all tokens but the first."""

    prompt: Tokens


Request = Bind | Score | Generate | Outputs


@dataclass(frozen=True)
class Bound:
    bsi: np.ndarray  # [layer, head]
    entropy: np.ndarray  # [layer, head], of attention from the span's last token
    other_eb_star: np.ndarray  # [span], every span of the same length that does not overlap the term
    previous_token: np.ndarray  # [layer, head], summed over `n_previous` tokens outside the term
    n_previous: int


@dataclass(frozen=True)
class Ablation:
    """Heads whose pattern is zeroed, or whose output becomes its row of `means` [layer, head, d_head]."""

    heads: tuple[Head, ...] = ()
    means: np.ndarray | None = field(default=None, compare=False)


def fed_tokens(request: Request) -> Tokens:
    """What the first forward pass reads. Nothing follows a choice's last token, so it is left out."""
    return request.prompt + request.choice[:-1] if isinstance(request, Score) else request.prompt


def excess_binding(bsi: np.ndarray) -> np.ndarray:
    """EB of each layer from BSI [..., layer, head]: the best head minus the layer's mean."""
    wide = bsi.astype(np.float64)
    return np.maximum(wide.max(-1) - wide.mean(-1), 0)
