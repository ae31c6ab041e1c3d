"""The rules that pick a strategy.

Those on the path say when a search may economise, and no other changes a result. Costs
are counted in multiplications at the speed of a sweep, about one a nanosecond.
"""

import math

import numpy as np

from .._design import Design
from .._kernels.bundles import BUNDLE
from .._kernels.factor import BLAS_SPEED
from .._problem import Problem
from .memory import gram_budget, matrix_budget

#: One lane's call of a kernel, which cannot be interrupted.
CALL = 5e8
#: A sweep that costs more gets a call for each lane, so that a deadline is met between them.
SLOW_SWEEP = 2e5
#: What is lost beside the Python around a call.
FREE = 1e6
#: What a final fit may spend on going beyond its tolerance.
POLISH = 1e7
#: The sweeps that a solve on the columns is expected to take, until one takes far more.
SWEEPS = 20.0
#: Steps of CG in a first Newton step, and those that a hypergradient is expected to take.
CG_STEPS = 10

_VARIABLE = 100  # What a sweep spends on a variable, beside its column.
_FILLING = 5  # What an entry of a Gram matrix costs, beside its products.
_LASTING = 8  # The evaluations that a Gram matrix serves, if it is never rebuilt.
# Dense working sets from which packs pay, without and with a lasting Hessian.
_PACKED, _PACKED_LASTING = 300, 500
# Neighbouring words are seldom correlated, and a group's columns often.
_PLAIN_SWEEPS, _PLAIN_GROUP_SWEEPS = 12, 2
_ROTATED = 2**25  # The most entries of a tall X that are copied as principal components.
_PACK_SPEED = 3  # Of their sweeps, against those of one lane after another.
_WIDEST_RUN = 48  # A larger group's factor costs more than the sweeps that it saves.
_RUN_ENTRIES = 2e6  # Of the Hessians of all runs: 128 MB for a pack.
_SMALL_GRAM = 200  # Rows that cost less than the Python around them.
_SMALL = 100  # A support whose exact solution costs about what a rough one does.
_WIDE = 1.5  # Entries of X for each of its principal components', from which those pay.
_HASTY_SWEEPS = 12
_GROUP_STEPS = 5  # The Newton steps that a solve with groups is expected to take.
_RIDGE_SUPPORT = 0.1  # The share of the features that an elastic net is expected to reach.
_DUAL = 1.2  # A support this many times the rows is factorised sooner in the dual.
_COUPLING = 5  # What a row costs in a product with the Hessian of a Cox model.
_COUPLED_ROUNDS = 3  # On its columns, for each that a Gram matrix needs.
_GROUPS = 800  # With groups it must be that many times this too.
#: For a block ridge on the products of rows: bytes, and the counts at which a search for each target catches up.
_BLOCK_ROOM, _MOST_BLOCKS, _MOST_BLOCK_FOLDS = 8 * 2**30, 50, 25
_SWEEPS_FOR_A_PASS = (
    50  # What a column in a working set costs, over its share of the passes of an evaluation.
)
_SEARCH_PASSES = 3000  # Over X, in the searches on inner folds that those products save.


def is_setup_affordable(blas_flops: float, seconds: float) -> bool:
    """Whether a set-up that cannot be interrupted takes at most half of the `seconds` that are left, or 0.25 s."""
    return blas_flops / BLAS_SPEED <= max(seconds / 2, 0.25) * CALL


def prefers_moments(problem: Problem, n_lanes: int, seconds: float = math.inf, *, once: bool = False) -> bool:
    """Whether whole Gram matrices cost less than the passes over X that they save, and fit in memory.

    A problem that is solved only `once` takes few passes.
    """
    matrix, n_outputs = problem.matrix, len(problem.y)
    width = matrix.p + 1 + n_outputs
    fits = 8 * (2 * n_lanes + 2) * width**2 <= matrix_budget(matrix.nbytes, n_lanes)
    row_length = matrix.size / matrix.n
    cheap = width <= 64 or (1.4 * matrix.p**2 <= matrix.size and row_length <= 1200 * n_outputs)
    cheap = cheap and is_setup_affordable(matrix.size * row_length / 2, seconds)
    precise = problem.fit_intercept or not problem.standardize  # Uncentred moments give no variances.
    return problem.datafit.quadratic and precise and fits and cheap and not (once and matrix.p > 300)


def stored_for(problem: Problem, n_lanes: int) -> Design:
    """Its design, with columns unless each lane has room for a Gram matrix of all features, and needs no other."""
    design = problem.matrix
    coupled = 1 if problem.datafit.quadratic and problem.form.layout.stride > 1 else len(problem.y)
    serves = problem.survival is None and (coupled == 1 or design.couples_outputs)
    fits = coupled * (design.p + 1) <= gram_budget(design.nbytes, n_lanes)[1]
    return design if serves and fits else design.with_columns


def shares_gram(design: Design, most: int) -> bool:
    """Whether lanes should share a working set, whose Gram matrices then cost what one does.

    Those matrices must have room for all columns in `most` rows. On wide data the folds' supports have too little
    in common, and on small data it saves no time.
    """
    return not design.packs_lanes and design.p <= min(design.n, most - 1) and design.size > FREE / 10


def sweep_cost(entries: float, n_vars: int) -> float:
    return float(entries + _VARIABLE * n_vars + 1)


def _factor_cost(size: float) -> float:
    return size**3 / (6 * BLAS_SPEED)


def sweeps_in_a_call(sweep: float, hasty: bool) -> int:
    """With fewer than 8 a call would mostly be setting up, and after 200 it is time for another strategy.

    A `hasty` call ends far sooner. On text, a Newton model that takes longer is nearly unbounded along rare words,
    and the line search keeps a hundredth of its step.
    """
    return int(min(max(CALL / sweep, 8), _HASTY_SWEEPS if hasty else 200))


def gram_cost(
    design: Design, size: int, entries: float, n_outputs: int, n_lanes: int, lasting: bool, packed: bool
) -> float:
    """Of a Gram matrix of `size` columns, in sweeps over their `entries`. A `lasting` one is extended, not rebuilt."""
    if not design.packs_lanes:
        # Far above its rank, it would only take memory.
        fits = size <= 4 * design.n * n_outputs + _SMALL_GRAM
        saving = 1 / _PACK_SPEED if packed else _LASTING if lasting else 1
        return size / (2 * BLAS_SPEED * saving) if fits else math.inf
    if size < _SMALL_GRAM * min(n_lanes, 2) and entries < FREE / 20:  # A shared set is about twice as large.
        return 0.0
    # Lanes share the products of rows, as they do sweeps, but each has its own entries. Where those outnumber the
    # columns', the matrix serves only a factor, of about 70% of its variables.
    filling = _FILLING * min(n_lanes, 3) * size**2
    factor = _factor_cost(0.7 * size) * (size**2 > entries)
    return entries / design.n + (filling + factor) / sweep_cost(entries, size)


def coupled_gram_cost(design: Design, size: int, entries: float) -> float:
    """The same for a loss that couples the rows, less what it saves: on the columns, its steps are not Newton's."""
    if size > 4 * design.n + _SMALL_GRAM:
        return math.inf
    products = entries / 2 if design.packs_lanes else entries / (2 * BLAS_SPEED)
    return size * (products + _COUPLING * design.n) / sweep_cost(entries, size) / _COUPLED_ROUNDS


def fills_packs(n_lanes: int, has_runs: bool) -> bool:
    """Whether packs can pay on dense columns. They need enough lanes, and sweeps that read whole bundles."""
    return n_lanes >= _PACK_SPEED and has_runs


def prefers_packs(design: Design, size: int, lasting: bool, shared: bool, groups: bool) -> bool:
    """Whether they do in rough solves, where the largest working set has this `size`.

    A `lasting` Gram matrix is better on tall data. So is one with its factor for a Lasso whose folds' supports
    differ too much for a `shared` working set.
    """
    if not design.has_columns:
        return False
    if lasting:
        return size > max(_PACKED_LASTING, design.n / 4) and (shared or groups)
    return size > _PACKED


def run_plan(size: int, largest: int, has_gram: bool, dense_packs: bool) -> tuple[int, int]:
    """The most variables in a run, and the sweeps that a call tries without runs. `largest` is a block's size.

    Their Hessians cost about four sweeps over columns, and one over a Gram matrix, whose neighbours in the working
    set are seldom neighbours in X.
    """
    width = max(BUNDLE, min(largest, _WIDEST_RUN))
    width *= size * width <= _RUN_ENTRIES
    if has_gram:
        return width * (largest > 1), 0
    if dense_packs:
        return width, 0
    return width, _PLAIN_GROUP_SWEEPS if largest > 1 else _PLAIN_SWEEPS


def gram_capacity(size: int, most: int) -> int:
    """The rows to allocate. Growing copies them, and a multiple of 8 would map rows to the same lines of the cache."""
    return most if 3 * size > most else min(max(2 * size, _SMALL_GRAM) | 4, most)


def newton_cg(spent: int) -> tuple[float, int]:
    """The tolerance and the steps of CG for a Newton step after so many sweeps. A long solve is ill-conditioned."""
    limit = CG_STEPS + spent
    return 0.03 if limit < 6 * CG_STEPS else 1e-5, limit


def patience_after(sweeps: float, patience: float, unfinished: bool) -> float:
    """The sweeps that a Gram matrix may cost, after a solve on the columns took so many."""
    return 2 * sweeps if sweeps > 3 * patience else patience + sweeps * unfinished


def free_work(sweep: float, support: int, has_factors: bool) -> float:
    """What a call may spend beyond its goal. A small support is solved exactly, since few variables move."""
    return max(FREE / 3, SWEEPS * sweep if has_factors and support <= _SMALL else 0.0)


def factor_allowance(reading: float) -> float:
    """What a factor may cost before any sweep is tried, given the cost of reading X."""
    return max(FREE, reading / 4)


def step_cost(sweep: float) -> float:
    """Of a step of CG, which runs in Python."""
    return sweep + FREE / 20


def gram_band(entries: float) -> int:
    """The rows of a Gram matrix that one call adds."""
    return int(6 * BLAS_SPEED * CALL / (entries + 1)) + 1


def prefers_dual(n_outputs: int, n_rows: int, support: float, groups: bool, room: float, stride: int) -> bool:
    """`room` is in bytes for each lane. A step in the dual cannot pin a group and go on, so groups wait longer.

    `stride` outputs share a row of a Gram matrix, and of the factors of tasks.
    """
    size = n_outputs * n_rows
    if stride > 1 and tasks_cost(support / stride) < _factor_cost(size):
        return False
    fits = 16 * size * size <= room and size * n_rows * support <= 2 * BLAS_SPEED * CALL
    return fits and support > (max(2 * _DUAL * size, _GROUPS * _DUAL) if groups else _DUAL * size)


def dual_cost(n_outputs: int, n_rows: int, support: float, mended: bool) -> float:
    """Of a factor of the dual, whose products are made anew unless they can be `mended`."""
    size = n_outputs * n_rows
    return (size**3 / 10 + n_rows * size * support * (0.05 if mended else 0.5)) / BLAS_SPEED + 10.0 * size**2


def prefers_tasks(support: int, n_tasks: int, steps: int) -> bool:
    """Whether factors of the features beat one of the variables, when a solve has taken this many `steps` with them.

    They need many steps where the support is nearly singular.
    """
    return max(steps / _GROUP_STEPS, 1) * tasks_cost(support / n_tasks) < _factor_cost(support)


def tasks_cost(n_features: float) -> float:
    return 1.5 * n_features**3 / BLAS_SPEED + 20.0 * n_features**2 + FREE / 5


def sees_end(design: Design, n_vars: int, n_working: int, n_rows: int) -> bool:
    """Whether the Hessian of all variables, which tells where the path ends, costs less than a solve."""
    width = design.p + 1
    cheap = _factor_cost(width) + _FILLING * width**2 <= SWEEPS * (design.size + FREE)
    return (
        n_vars <= 2 * n_working
        and width < n_rows
        and cheap
        and 32 * width**2 <= matrix_budget(design.nbytes, 1)
    )


def prefers_components(design: Design, quadratic: bool) -> bool:
    """Whether a ridge is fitted sooner on principal components, found in a call of a few seconds at most.

    On wide data there are fewer of them. On tall data they spare the sweeps and factors of each Newton step.
    """
    wide = design.size >= _WIDE * design.n**2 and design.p > design.n
    tall = (
        not quadratic
        and design.n > design.p
        and _ROTATED >= design.size >= max(design.n * design.p, FREE / 50)
    )
    return (wide or tall) and _count_decomposition_flops(design) <= 20 * BLAS_SPEED * CALL


def _count_decomposition_flops(design: Design) -> float:
    rank = min(design.n, design.p)
    return rank * (4 * rank * rank + design.size / 2)


def are_components_affordable(design: Design, seconds: float) -> bool:
    """`is_setup_affordable` for the decomposition, and for the projection of a tall X on its components."""
    projection_flops = design.p * design.size if design.n > design.p else 0
    return is_setup_affordable(_count_decomposition_flops(design) + projection_flops, seconds)


def prefers_block_products(design: Design, n_blocks: int, n_folds: int, seconds: float) -> bool:
    """Whether a block ridge is fitted on a matrix of rows × rows for each block and fold, given these `seconds`."""
    n = int(np.count_nonzero(design.weights))
    cost = (n_folds + 1) * (4 + n_blocks) * n**3 / BLAS_SPEED
    cheap = design.size >= min(n * n, n**3 / _SEARCH_PASSES) and cost <= max(seconds, 1.0) * CALL
    fits = 8 * (n_folds + 3) * (n_blocks + 2) * design.n**2 <= _BLOCK_ROOM
    return cheap and fits and design.p > n and n_blocks <= _MOST_BLOCKS and n_folds <= _MOST_BLOCK_FOLDS


def _path_cost(n_rows: int, n_features: int, n_outputs: int = 1, ridge: bool = False) -> float:
    """The multiplications in a Gram matrix of the largest support, which a `ridge` term lets outgrow the rows."""
    rank = min(n_rows, n_features)
    return n_rows * rank * max(rank, ridge * _RIDGE_SUPPORT * n_features) * n_outputs**2


def path_is_dear(n_rows: int, n_features: int, n_outputs: int, ridge: bool = False) -> bool:
    """Whether the end of the path costs so much that a search should stop on evidence."""
    return _path_cost(n_rows, n_features, n_outputs, ridge) > FREE


def newton_starts_roughly(n_rows: int, n_features: int, n_outputs: int, ridge: bool) -> bool:
    """A rough start leaves the coefficient of a rare indicator far off, so it needs a larger saving."""
    return _path_cost(n_rows, n_features, n_outputs, ridge) > 20 * FREE


def path_is_affordable(design: Design) -> bool:
    """Whether the whole path takes under about a second, so that a doubt about its end is worth a walk."""
    return _path_cost(design.n, design.p) < CALL / 5


def affordable_newcomers(design: Design, support: float) -> int:
    """The features that a step down the path may wake. With far more than rows, noise wakes them in thousands.

    A support that triples costs most of a search. A smaller one is cheap while its sweeps cost less than the passes.
    """
    if design.p <= design.n or design.size < CALL / 2:
        return design.p
    return int(max(2 * support, design.p / _SWEEPS_FOR_A_PASS, 1))


def is_bloated(n_vars: int, support: float, has_gram: bool) -> bool:
    """Whether working sets should shed their zeros, which discards a Gram matrix."""
    return n_vars > (2 if has_gram else 1.25) * support + 50


def admits_at_once(n_likely: int, n_features: int) -> bool:
    """Whether likely variables cost less in a first working set than the pass over X that would find them."""
    return n_likely**2 < 10 * n_features


def can_polish(sweep: float) -> bool:
    """Whether `POLISH` pays for another solve."""
    return 30 * sweep < POLISH
