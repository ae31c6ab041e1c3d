"""What the solver asks of a loss."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from .. import _checks
from .._kernels.jit import Floats, Ints
from .._kernels.losses.base import Derivatives, compute_derivatives
from .partial_likelihood import Survival


class Loss(ABC):
    """A convex loss of the linear predictor η, whose least value is 0.

    A new loss needs only `derivatives`. Arrays have outputs on their last axis but one, and rows on their last.
    """

    #: The loss is (y - η)²/2, so its quadratic model is exact.
    quadratic: ClassVar[bool] = False
    #: The loss depends on y - η alone, so y can be centred.
    residual: ClassVar[bool] = False
    #: Adding one number to all outputs changes nothing.
    relative: ClassVar[bool] = False
    #: Adding one number to all rows changes nothing.
    hides_intercept: ClassVar[bool] = False
    #: The share of the empty model's loss under which rounding swamps its derivatives, if that happens.
    finest: ClassVar[float] = 0.0
    #: What rows without any of `events` have, in messages.
    eventless: ClassVar[str] = ""

    @abstractmethod
    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss of each entry, its first derivative in η, and its second derivative h."""

    def coupling(self, h: Floats) -> Floats | None:
        """q, if the Hessian of one row's outputs is diag(h) - q·qᵀ and not just diag(h)."""
        return None

    def survival(self, target: Any) -> Survival | None:
        """The risk sets, if the loss is a partial likelihood. It then couples the rows, and needs no `derivatives`."""
        return None

    def count_outputs(self, target: Any) -> int:
        """Without encoding the target, which for many classes is itself large."""
        return target.size // len(target)

    def encode(self, target: Any, weights: Floats) -> Floats:
        """Check the target, and return it with the shape (outputs, rows)."""
        return np.ascontiguousarray(_checks.check_finite(target, "y").reshape(len(target), -1).T)

    def calibrated(self, y: Floats, weights: Floats) -> Loss:
        """This loss, with any setting that follows the data filled in."""
        return self

    def baseline(self, y: Floats, weights: Floats, offset: Floats | float) -> Floats:
        """A constant η for each output, near the best one."""
        return np.zeros(len(y))

    def tails(self, y: Floats, weights: Floats) -> Floats | None:
        """The part of each entry's loss that comes from y being far beyond any likely η, if it can be."""
        return None

    def classes(self, y: Floats) -> Ints | None:
        """Each row's class, if the target is a label."""
        return None

    def events(self, y: Floats) -> Any:
        """A mask of y, if a fit needs some of those entries in each output."""
        return None

    @property
    def validation(self) -> Loss:
        """The loss that judges held-out rows."""
        return self

    def score_factor(self, n_outputs: int) -> float:
        """What the mean loss is multiplied by when it is reported as a validation error."""
        return 1.0


class CompiledLoss(Loss):
    """A loss whose `derivatives` are a kernel, which the solver then calls without Python."""

    @abstractmethod
    def _create_kernel(self) -> Derivatives: ...

    def derivatives(self, eta: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        shape = np.broadcast_shapes(np.shape(eta), np.shape(y))
        stack_shape = (1, 1, 1, *shape)[-3:]
        target_shape = np.shape(y) if np.shape(y) == (1, *shape[1:]) and len(shape) == 3 else stack_shape
        value, slope, curvature = (np.empty(stack_shape) for _ in range(3))
        eta, y = _convert_to_stack(eta, stack_shape), _convert_to_stack(y, target_shape)
        compute_derivatives(self._create_kernel(), eta, y, value, slope, curvature)
        return value.reshape(shape), slope.reshape(shape), curvature.reshape(shape)


def _convert_to_stack(values: Any, shape: tuple[int, ...]) -> Floats:
    """A writable C-contiguous float64 array, which is the one type that the kernel is compiled for."""
    return np.require(
        values if np.shape(values) == shape else np.broadcast_to(values, shape), np.float64, ["C", "W", "A"]
    )


def encode_classes(target: Any, weights: Floats) -> tuple[Ints, int]:
    """Each label's rank among the distinct labels, and their number."""
    labels = np.asarray(target)
    if labels.size != len(labels):
        raise ValueError(f"y must be one column of labels, but has shape {labels.shape}")
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        _checks.check_finite(labels, "y")
    elif labels.dtype.kind == "O":
        _checks.encode_labels(labels, "y")
    names, codes = np.unique(labels, return_inverse=True)
    present = np.flatnonzero(np.bincount(codes, weights))
    if len(present) < 2:
        raise ValueError(
            f"y has only one class, {names.tolist()[present[0]]!r}; a classifier needs two or more"
        )
    return codes, len(names)
