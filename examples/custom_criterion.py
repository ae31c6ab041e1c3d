"""Tune a Lasso for a cost of your own: here, a forecast that is too low costs four times one too high."""

import numpy as np

import sparho


class AsymmetricError:
    """The mean of c·r² on validation rows, with c = 4 for a forecast that is too low and else 1."""

    def __init__(self, X, y):
        self.X, self.y = X, y

    def _loss(self, fit):
        """The criterion and its gradient in the forecasts."""
        error = self.X @ fit.coef + fit.intercept - self.y
        cost = np.where(error < 0, 4.0, 1.0)
        return np.mean(cost * error**2), 2 * cost * error / len(error)

    def value(self, problem, hp, solver, *, x0=None, tol=1e-8):
        return self._loss(solver(problem, hp, x0=x0, tol=tol))[0]

    def value_and_hypergrad(self, problem, hp, solver, hypergrad, *, x0=None, tol=1e-8):
        fit = solver(problem, hp, x0=x0, tol=tol)
        value, gradient = self._loss(fit)
        # `hypergrad` turns the gradients in the coefficients and the intercept into the derivative in alpha.
        slope = hypergrad(problem, hp, fit, self.X.T @ gradient, grad_intercept=gradient.sum())
        return sparho.CriterionResult(value, slope, fit.coef, fit.active_set)


rng = np.random.default_rng(0)
X = rng.standard_normal((200, 300))
y = 10 + X[:, :5].sum(axis=1) + rng.standard_normal(200)

problem = sparho.Problem(sparho.SquaredLoss(), sparho.L1(), X[:100], y[:100], fit_intercept=True)
criterion = AsymmetricError(X[100:], y[100:])
result = sparho.hoag_search(problem, criterion=criterion)
print(f"alpha = {result.best_hyperparam:.3g} after {result.n_iter} evaluations ({result.status})")
print(f"Cost reached: {result.best_value:.4f}")

grid = [criterion.value(problem, alpha, sparho.solve) for alpha in np.geomspace(1, 0.01, 100)]
print(f"Best cost on a grid of 100: {min(grid):.4f}")
