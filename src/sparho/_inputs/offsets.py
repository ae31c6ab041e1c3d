"""What is added to each row's linear predictor."""

from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import Floats


def read_offset(offset: Any, n_rows: int, n_outputs: int, classes: bool) -> Floats:
    """A view of the shape (row, output). One number may serve all rows, and one column all targets."""
    values = _checks.check_finite(offset, "offset")
    if values.shape in ((n_rows,), (n_rows, 1)):
        if classes and n_outputs > 1:
            raise ValueError(
                f"offset must have a column for each of the {n_outputs} classes, since adding the same to all "
                "changes no probability"
            )
        values = values.reshape(n_rows, 1)
    elif values.ndim:
        shape = (n_rows, n_outputs) if n_outputs > 1 else (n_rows,)
        _checks.check_shape(values, shape, "offset", "one for each row of X")
    return np.broadcast_to(values, (n_rows, n_outputs))
