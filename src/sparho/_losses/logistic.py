"""Two classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Floats, Ints
from .._kernels.losses.base import Derivatives
from .._kernels.losses.logistic import Logistic
from .base import CompiledLoss, encode_classes


@dataclass(frozen=True)
class LogisticLoss(CompiledLoss):
    """log(1 + exp(-y·η)). The target holds any two labels; y is 1 for the one that sorts last, and else -1."""

    def _create_kernel(self) -> Derivatives:
        return Logistic()

    def encode(self, target: Any, weights: Floats) -> Floats:
        codes, count = encode_classes(target, weights)
        if count > 2:
            raise ValueError(f"y has {count} classes, but LogisticLoss takes two; use MultinomialLoss")
        return 2.0 * codes[None] - 1

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        return np.log(((y > 0) @ weights) / ((y < 0) @ weights)) - np.mean(offset)

    def classes(self, y: Floats) -> Ints:
        return (y[0] > 0).astype(np.int64)
