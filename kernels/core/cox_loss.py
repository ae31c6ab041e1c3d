"""The partial likelihood of a Cox model, whose Hessian couples the rows."""

from ..jit import inlined, leaf
from ..risk import Graph, multiply_hessian, partial_likelihood
from ..structs import IndexTable, IndexVector, Stack, Table, Vector, flatten
from ..vectors import axpy
from .interfaces import Criterion, State
from .row_objective import RowLoss, RowObjective

#: The Hessian is a difference, and rounding would make it indefinite, so its diagonal part is raised by this fraction.
JITTER = 1e-13


class CoxLoss(RowLoss):
    """`kernels/risk.py` describes the arrays. The first axis of the tables and stacks after the graph is the fold."""

    joins: IndexTable
    source: IndexVector
    sink: IndexVector
    tied: IndexVector
    efron: bool
    events: Vector
    weights: Table
    event_weights: Table
    event_counts: Table
    #: At the last η.
    terms: Stack
    fractions: Table
    expected: Table
    #: At the η of the last Hessian.
    hessian_terms: Stack
    hessian_fractions: Table
    hessian_diagonal: Table
    #: Scratch space.
    nodes: Table
    rows: Table

    @leaf
    def evaluate(self, fold: int, eta: Table, gradient: Table) -> float:
        weights, expected, events = self.weights[fold], self.expected[fold], self.events
        loss = partial_likelihood(
            _get_graph(self), self.efron, eta[0], weights, self.event_weights[fold], self.event_counts[fold],
            self.nodes, self.rows[0], self.terms[fold], self.fractions[fold], expected,
        )  # fmt: skip
        for i in range(len(weights)):
            gradient[0, i] = weights[i] * (expected[i] - events[i])
        return loss

    @leaf
    def update_hessian(self, fold: int, damping: float, has_backtracked: bool) -> float:
        """The damping of a row is proportional to its slope, which is large if it fills the risk sets wrongly."""
        terms, fractions = self.terms[fold], self.fractions[fold]
        for row in range(len(terms)):
            for t in range(terms.shape[1]):
                self.hessian_terms[fold, row, t] = terms[row, t]
        for link in range(len(fractions)):
            self.hessian_fractions[fold, link] = fractions[link]
        weights, expected, events = self.weights[fold], self.expected[fold], self.events
        diagonal, trace = self.hessian_diagonal[fold], 0.0
        for i in range(len(weights)):
            damped = damping * abs(expected[i] - events[i]) if has_backtracked else 0.0
            diagonal[i] = weights[i] * (expected[i] * (1 + JITTER) + damped)
            trace += weights[i] * expected[i]
        return trace

    @leaf
    def multiply_hessian(self, fold: int, output: int, column: Vector, out: Table) -> None:
        rows = self.rows
        for i in range(len(column)):
            rows[0, i] = column[i]
        multiply_hessian(
            _get_graph(self), self.hessian_terms[fold], self.hessian_fractions[fold], self.hessian_diagonal[fold], rows,
            out, self.nodes[0],
        )  # fmt: skip


class CoxCriterion(Criterion):
    """The loss of the training and validation rows together, less that of the training rows."""

    state: State
    objective: RowObjective
    joint_loss: CoxLoss
    #: For each fold, the sum of its training weights in `joint_loss`, and a constant term.
    training_weights: Vector
    constants: Vector

    @leaf
    def evaluate(self, fold: int, slope: Table) -> float:
        weight = self.training_weights[fold]
        joint_loss = self.joint_loss.evaluate(fold, self.objective.eta[fold], slope)
        axpy(-weight, flatten(self.objective.eta_gradient[fold]), flatten(slope))
        return joint_loss - weight * self.state.folds[fold].loss + self.constants[fold]


@inlined
def _get_graph(loss: CoxLoss) -> Graph:
    return Graph(loss.joins, loss.source, loss.sink, loss.tied)
