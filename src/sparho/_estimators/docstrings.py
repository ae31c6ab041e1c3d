"""The parameters and attributes that the estimators share, described once."""

import inspect
from dataclasses import fields
from textwrap import indent
from typing import Any

#: For each parameter, its type and its meaning. The default comes from the class.
_PARAMETERS = {
    "alpha": """float or array
Fit at this penalty, with no folds: `cv`, `scoring`, `rule` and `alpha_by` are then ignored. It has the
shape of `alpha_`, and a second parameter of None then takes a usual value. None tunes it.""",
    "scoring": """str or callable
A scikit-learn scorer to tune on, or its name. `cv_loss_` is then the score with its sign turned. None,
or the name of the model's own loss, gives the default search, which is much faster.""",
    "cv": """int, splitter or iterable
A number of unshuffled folds, any scikit-learn splitter, or (train, validation) pairs of indices or masks. A number
stratifies on classes, events or y > 0, and on y if the rows are sorted by it. It keeps the `groups` of `fit` whole.""",
    "fit_intercept": """bool
Fit an intercept, which is never penalised.""",
    "standardize": """bool
Penalise each coefficient as if its column had unit variance. The scales are learnt within each
training fold, and `coef_` stays in the units of X.""",
    "positive": """bool
Keep the coefficients at or above 0, as a lower bound of 0 does.""",
    "bounds": """(lower, upper)
Limits on the coefficients, in the units of X, with lower ≤ 0 ≤ upper. Each side is None, a number, an array of
shape (n_features,) or a dict of some columns.""",
    "variant": """{"relaxed", "adaptive", "mcp", "scad"}
Shrink the selected features less than the plain penalty does. None is the plain penalty.""",
    "gamma": """float
The variant's second parameter; None tunes it with α. Relaxed: the share of the plain solution, from 0 to 1.
Adaptive: the power of the first estimate, from 0 to 10. MCP and SCAD: ncvreg's, above 1 and above 2.""",
    "within_groups": """float or None
The share, from 0 to 1, of a group penalty that is plain L1, and so selects within the groups. None tunes it with α.""",
    "penalty_factor": """array of shape (n_features,) or dict
Multiplies each feature's penalty: 0 leaves it unpenalised, and infinity leaves it out.
A dict names some columns and leaves the rest at 1. A series is matched by name too.""",
    "reference": """dict
The level that a factor's other levels are measured against, such as ``{"region": "north"}``. By default it is
the commonest level that has no `penalty_factor` or `bounds` of its own.""",
    "alpha_by": """labels of shape (n_features,), dict, "feature", or table of shape (n_features, q)
Tune many penalties: one for each feature, one for each block of features with the same label, or
with log α linear in q annotations of the features. A dict labels some columns, and the rest
form the block "other". None tunes a single α.""",
    "rule": """{"min", "1se", "average"}
Choose the α with the least validation loss, or the largest α within one standard error of it, or average the fits
that the folds cannot tell apart. An average is less sparse, and no `alpha` gives it again. For classes and survival,
every rule adds a weak prior on log α to the loss.""",
    "max_iter": """int
The most evaluations of the validation loss. The search of a `variant` or on `scoring` has as many again,
and `n_iter_` and `cv_results_` then hold only its own. The inner searches of `alpha_by` are not counted.""",
    "tol": """float
The relative duality gap of the final fit. Where it is cheap, the fit goes on to 1e-9.""",
    "max_time": """float
Seconds after which the search ends, even within an evaluation. The best α so far is then fitted, with
a warning. That fit gets half as long again, and at least a second.""",
    "n_jobs": """int
Threads for the folds of a large X, or joblib's workers for the targets of a 2-D y that are tuned
separately; -1 uses all cores, and None follows joblib's `parallel_config`. Dask reads a Dask array
with its own workers. The result does not depend on it.""",
    "verbose": """int
Show a progress bar with the best loss so far, or with the number of targets done.""",
    "random_state": """int or RandomState
Has no effect, since no step of the fit is random. To shuffle the folds, pass a splitter as `cv`.""",
    "store_cv_predictions": """bool
Whether a pickle keeps `cv_predictions_`, and the losses of the folds if one validates on a single
row. The fitted estimator and its copies have them either way.""",
    "l1_ratio": """float or None
The share ρ, from 0 to 1, of the sparse penalty; the rest is the ridge penalty α·(1 − ρ)/2·‖β‖².
None tunes it together with α.""",
    "feature_groups": """labels of shape (n_features,), dict, or list of lists of column indices or names
Groups of columns that enter or leave the model together. A dict labels some columns, and each of the
rest is a group, so {} groups the levels of each factor. With None each feature stands alone, except for
factors in :class:`GroupLassoHO`. A series indexed by the column names of X is matched by name.""",
    "class_weight": """dict or "balanced"
Multiplies the weights of each class's rows, in the fits and in the validation loss. "balanced"
gives every class the same total weight.""",
    "delta": """float
The residual at which the loss turns from squared to linear. With None it is 1.345 robust standard
deviations: first of y, then of the out-of-fold residuals if that at least halves it, in up to three searches.""",
    "ties": """{"efron", "breslow"}
How events at the same time enter the partial likelihood. Efron's method is the more accurate.""",
    "power": """float
The variance of y is proportional to this power of its mean, from 1 (Poisson) to 2 (Gamma).""",
    "theta": """float
The θ of R's `glm.nb`; a smaller one means more dispersion. With None it is the likeliest for the out-of-fold
means, or with `alpha` for the fitted means, and the fit is repeated until it settles.""",
    "quantile": """float
The quantile τ of y to predict, between 0 and 1.""",
    "width": """float
The loss is smoothed for residuals within this distance of 0. With None it narrows, over several searches if need
be, until the exact objective is certain to be within 1% of its least.""",
}

_ATTRIBUTES = """\
alpha_ : float or array
    The chosen penalty. With `alpha_by`, one for each feature or group.
l1_ratio_ : float
    The share of the sparse penalty, given or tuned.
within_groups_ : float
    The share of a group penalty that is plain L1, given or tuned.
gamma_ : float
    With `variant`, its second parameter, given or tuned. MCP and SCAD are the plain penalty at infinity.
coef_ : array of shape (n_features,) or (n_outputs, n_features)
    The coefficients, fitted to all rows, in the units of X. A factor has one for each level, of which
    one that `reference` names is 0. :meth:`coef_table` gives their contrasts.
intercept_ : float or array of shape (n_outputs,)
    The intercept.
cv_loss_ : float
    The validation loss at `alpha_`: the mean over the folds, each counted by its validation weight. With
    `alpha_by`, each fold tunes its own effects without its validation rows. With `rule="average"`, it is the average's.
cv_results_ : dict of arrays
    One entry for each evaluation, in the order tried, from which a frame can be made: `alpha`,
    any second parameter that is tuned, `mean_loss`, `std_error`, `fold0_loss` and so on, `slope` (in log α),
    `support_size`, `phase`, `abandoned` and `chosen`. The losses of an abandoned evaluation are not
    exact. With `alpha_by`, `alpha` is the geometric mean of the penalties.
cv_predictions_ : array
    Each row's prediction at `alpha_` by the folds that held it out, or NaN if none did.
    It has a column for each target or class. A fit on a Dask array does not set it, and a pickle
    keeps it only with `store_cv_predictions`.
selection_share_ : array of shape (n_features,)
    The share of folds in which each feature has a non-zero coefficient at `alpha_`, or for a level a non-zero
    contrast with its reference. The folds share most of their rows, so a feature can be in all of them by chance.
feature_std_ : array of shape (n_features,)
    The standard deviation of each feature, by which reports rank the effects.
categories_ : dict
    If X had factors, the levels of each in declared or else sorted order, by the name of its column.
alpha_effects_ : dict
    With `alpha_by`, the effect of each block or annotation on log α, by name.
shrinkage_ : float
    With `alpha_by`, how strongly the penalties were pulled toward a single α: (1 − w)/w, for the weight w that their
    effects earned. If it is infinite they stayed there, except that blocks in very different units may have been
    evened out.
average_ : dict of arrays
    With `rule="average"`, one entry for each fit in the average: its `weight`, `alpha`, `l1_ratio`, `standardize` (the
    power of the columns' scales), `alpha_by` (the weight w) and `mean_loss`. Rescaled columns keep the geometric mean
    of their scales. The other attributes of the penalty are
    those of the best single fit under the estimator's own `standardize`.
alphas_ : array of shape (n_alphas,)
    The distinct values of α that were tried and not abandoned, largest first.
mse_path_ : array of shape (n_alphas, n_folds)
    For squared loss, each fold's mean squared error at `alphas_`.
dual_gap_ : float
    The duality gap of the final fit, or of its first stage if that is relaxed or adaptive. MCP and SCAD have NaN.
n_iter_ : int
    The number of evaluations of the validation loss.
search_result_ : SearchResult
    The search's history and status.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : array of shape (n_features,)
    The names of the columns, if X had them.
alleles_ : array of shape (n_features, 2)
    After a fit to :class:`Genotypes`, the allele that each coefficient counts, and the other.
mean_copies_ : array of shape (n_features,)
    After such a fit, each variant's weighted mean, which stands for a missing call. It is NaN for other columns."""

_HEADING = "\n\nAttributes\n----------\n"


def build_docstring(cls: Any) -> str:
    """The class's own text and attributes, completed with the shared sections."""
    text, _, own = inspect.cleandoc(cls.__doc__ or "").partition(_HEADING)
    text += "\n\nParameters\n----------"
    for field in fields(cls):
        kind, _, meaning = _PARAMETERS[field.name].partition("\n")
        text += f"\n{field.name} : {kind}, default={field.default!r}\n{indent(meaning, '    ')}"
    return f"{text}{_HEADING}{_ATTRIBUTES}\n{own}"
