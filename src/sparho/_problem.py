"""The penalised problem, checked and normalised once."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from . import _checks
from ._design import Design, create_design
from ._design.spread import check_spread, compute_root_mean_square
from ._kernels.jit import Floats
from ._losses import Loss
from ._losses.partial_likelihood import Survival
from ._penalties import Hyperparam, Layout, Penalty


@dataclass(frozen=True, eq=False)
class Form:
    """A problem without its rows: its penalty, and the way between the solver's variables and the user's."""

    layout: Layout
    shift: Floats  # Taken from the columns of X.
    centre: Floats  # Taken from each output.
    spread: Floats  # See `Design.spread`.
    fit_intercept: bool
    standardize: bool
    flat: bool  # The user's coefficients are a vector.
    relative: bool = False  # See `Loss.relative`.
    #: The loss cannot see the intercept. The solver has one all the same, which centres the columns.
    hides_intercept: bool = False
    #: The loss can fall for ever, as it does where classes are separable.
    endless: bool = False

    def _convert_tables(self, variables: Floats) -> tuple[Floats, Floats]:
        """For each row of `variables`: a view of the coefficients, by output and feature, and the intercepts."""
        tables = variables.reshape(len(variables), len(self.centre), -1)
        coefs = tables[..., :-1]
        if self.hides_intercept:
            return coefs, np.zeros(tables.shape[:2])
        return coefs, tables[..., -1] + self.centre - coefs @ self.shift

    def to_user(self, variables: Floats) -> tuple[Floats, Any]:
        """(coef, intercept), where coef has the shape (p,) or (p, outputs)."""
        [coef], [intercept] = self._convert_tables(variables.reshape(1, -1))
        return (coef[0].copy(), float(intercept[0])) if self.flat else (coef.T.copy(), intercept)

    def convert_solutions(self, variables: Floats) -> tuple[Floats, Floats]:
        """The user's coefficients, with the features last, and intercepts for each row of `variables`.

        Whatever neither the loss nor the penalty determines is centred over the outputs, in place.
        """
        coefs, intercepts = self._convert_tables(self.layout.clip_to_bounds(variables))
        if self.relative:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
            penalty = self.layout.penalty
            if penalty.factors is not None:
                free = (np.asarray(penalty.factors) == 0) & ~self.layout.bounded
                coefs[..., free] -= coefs[..., free].mean(axis=1, keepdims=True)
        return (coefs[:, 0], intercepts[:, 0]) if self.flat else (coefs, intercepts)

    def solution(self, variables: Floats) -> tuple[Floats, Any]:
        """`convert_solutions` for one fit, in the shapes of `to_user`."""
        [coef], [intercept] = self.convert_solutions(variables.reshape(1, -1).copy())
        return coef.T.copy(), float(intercept) if self.flat else intercept

    def from_user(self, coef: ArrayLike, intercept: Any, name: str) -> Floats:
        """The inverse of `to_user`, as a table with one row for each output."""
        p, n_outputs = len(self.shift), len(self.centre)
        shape = (p,) if self.flat else (p, n_outputs)
        checked = _checks.check_shape(
            _checks.check_finite(coef, name), shape, name, "that of the coefficients"
        )
        table = checked.reshape(p, n_outputs).T
        level = np.zeros(1) if self.hides_intercept else intercept - self.centre + table @ self.shift
        return np.column_stack([table, level])


def _replace_unweighted_rows(values: Any, weights: Floats, name: str) -> Any:
    """`values` with the heaviest row in place of each that has no weight, so that no loss sees those."""
    if weights.all():
        return values
    if values.dtype.kind == "f" or np.ma.is_masked(values):
        _checks.check_finite(values, name)
    return values[np.where(weights > 0, np.arange(len(weights)), weights.argmax())]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the weighted mean of `datafit` at η = design·β + b + offset, plus `penalty` on β.

    `design` is a dense or sparse matrix. `target` has one entry for each row, or one column for each output.
    With `standardize`, the penalty applies to the coefficients of columns scaled to unit variance on the rows
    being fitted, while coefficients stay in the units of `design`. No argument is ever changed. A dense design
    is not copied either, so do not change it while the problem is in use. Only the ratios of `sample_weight`
    matter, and the values in a row of weight 0 have no effect.
    """

    datafit: Loss
    penalty: Penalty
    design: Any
    target: Any
    _: KW_ONLY
    sample_weight: Any = None
    fit_intercept: bool = False
    standardize: bool = False
    offset: Any = None

    # The same, as the solver takes it. Tables have one row for each output.
    matrix: Design = field(init=False, repr=False)
    weights: Floats = field(init=False, repr=False)
    y: Floats = field(init=False, repr=False)
    eta_offset: Floats | None = field(init=False, repr=False)
    start: Floats = field(init=False, repr=False)  # The intercepts to start from.
    form: Form = field(init=False, repr=False)
    survival: Survival | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        loss = self.datafit
        if not isinstance(loss, Loss):
            raise TypeError(f"datafit must be a loss such as SquaredLoss(), not {loss!r}")
        if not isinstance(self.penalty, Penalty):
            raise TypeError(f"penalty must be a penalty such as L1(), not {self.penalty!r}")
        centred = _checks.check_flag(self.fit_intercept, "fit_intercept") or loss.hides_intercept
        matrix, target = self.design, np.asanyarray(self.target)
        if issparse(matrix) and matrix.ndim == 2:  # It can have far more columns than entries.
            _checks.check_state_size(1, 1, *matrix.shape, on_rows=False)
        if not isinstance(matrix, Design):  # One that is has been measured under `sample_weight`.
            matrix = create_design(matrix, centred, sample_weight=self.sample_weight)
        check_spread(matrix.spread[:-1], "X", matrix.names)
        n, weights = matrix.n, matrix.weights
        if target.ndim not in (1, 2) or len(target) != n or not target.size:
            raise ValueError(
                f"y (target) has shape {target.shape}, but X (design) has {n} rows: the lengths differ"
            )
        weighted = _replace_unweighted_rows(target, weights, "y")
        _checks.check_state_size(1, loss.count_outputs(weighted), n, matrix.p, on_rows=not loss.quadratic)
        y, offset = loss.encode(weighted, weights), None
        if self.offset is not None:
            given = _checks.check_finite(self.offset, "offset")
            shape = (n,) if given.ndim < 2 else (n, len(y))
            offset = _checks.check_shape(given, shape, "offset", "one for each row of X")
            offset = _replace_unweighted_rows(offset, weights, "offset").reshape(n, -1).T
            if loss.residual:
                y, offset = y - offset, None
        loss = loss.calibrated(y, weights)
        start = centre = np.zeros(len(y))
        if centred:
            start = loss.baseline(y, weights, 0.0 if offset is None else offset)
            if loss.residual:
                y, centre, start = y - start[:, None], start, centre
        check_spread(compute_root_mean_square(y, weights), "y")
        layout = Layout(self.penalty, matrix.p, len(y), centred)
        survival = loss.survival(weighted)
        flat = len(y) == 1 and (target.ndim == 1 or loss.classes(y) is not None or survival is not None)
        form = Form(
            layout,
            matrix.shift,
            centre,
            matrix.spread,
            centred,
            _checks.check_flag(self.standardize, "standardize"),
            flat,
            loss.relative,
            loss.hides_intercept,
            loss.classes(y) is not None or loss.events(y) is not None,
        )
        normalised = dict(datafit=loss, design=matrix.source, target=target, matrix=matrix, weights=weights)
        normalised |= dict(y=y, eta_offset=offset, start=start, form=form, survival=survival)
        for name, value in (normalised | dict(fit_intercept=centred)).items():
            object.__setattr__(self, name, value)

    @property
    def n_samples(self) -> int:
        return self.matrix.n

    @property
    def n_features(self) -> int:
        return self.matrix.p

    def eta(self, table: Floats) -> Floats:
        """Of all rows, for the solver's variables as a table with one row for each output."""
        eta = self.matrix.predict(np.arange(self.n_samples), table)
        return eta if self.eta_offset is None else eta + self.eta_offset

    def predict(self, coef: Floats, intercept: Any) -> Floats:
        """`eta` for the user's coefficients."""
        return self.eta(self.form.from_user(coef, intercept, "coef"))

    def check_hp(self, hp: ArrayLike, name: str = "hp") -> Hyperparam:
        """The hyperparameter as a float or a float64 array of the penalty's shape."""
        label = f"{name} (alpha)"
        values = _checks.check_non_negative(_checks.check_finite(hp, label), label)
        shape = self.penalty.hp_shape(self.n_features)
        if values.size == 1:
            return np.full(shape, values.item()) if shape else values.item()
        reason = f"see {type(self.penalty).__name__}; WeightedL1 takes one alpha for each feature"
        return _checks.check_shape(values, shape, label, reason).copy()
