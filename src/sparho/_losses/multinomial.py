"""Any number of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._kernels.losses.base import Derivatives
from .._kernels.losses.multinomial import JITTER, Multinomial
from .base import CompiledLoss, encode_classes


@dataclass(frozen=True)
class MultinomialLoss(CompiledLoss):
    """log Σ_c exp(η_c) - η_y, with one output for each label of the target, in sorted order."""

    relative = True

    def _create_kernel(self) -> Derivatives:
        return Multinomial()

    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        value, slope, curvature = super().derivatives(eta, y)
        return value[..., :1, :].copy(), slope, curvature

    def coupling(self, h: Floats) -> Floats:
        return h * ((1 - JITTER) / np.sqrt(np.maximum(h.sum(axis=-2, keepdims=True), 1e-300)))

    def count_outputs(self, target: Any) -> int:
        labels = target.ravel()
        return len(_checks.encode_labels(labels, "y")[0] if labels.dtype.kind == "O" else np.unique(labels))

    def encode(self, target: Any, weights: Floats) -> Floats:
        codes, count = encode_classes(target, weights)
        return (codes == np.arange(count)[:, None]).astype(np.float64)

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        return np.log(np.maximum(y @ weights / weights.sum(), 1e-12))

    def classes(self, y: Floats) -> Ints:
        return y.argmax(axis=0)
