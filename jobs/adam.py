"""Adam in NumPy, for the pager's small models."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def minimise(
    parameters: Sequence[Floats],
    gradients: Callable[[int], Sequence[Floats]],
    steps: int,
    rate: float,
    decay: float = 0.0,
) -> None:
    """In place. The rate warms up and then falls along a cosine, and `decay` is AdamW's."""
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    for step in range(1, steps + 1):
        now = rate * min(1, 10 * step / steps) * (1 + math.cos(math.pi * step / steps)) / 2
        for value, gradient, mean, square in zip(parameters, gradients(step), means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            value *= 1 - now * decay
            value -= now * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
