"""Tune a Lasso on scikit-learn's diabetes data, and compare the result with LassoCV's."""

from timeit import repeat

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import cross_val_score

from sparho import LassoHO

X, y = load_diabetes(return_X_y=True)


def report(model):
    seconds = min(repeat(lambda: model.fit(X, y), number=1, repeat=5))
    # One solver scores both choices, on the five folds that both were tuned on.
    judge = Lasso(model.alpha_, tol=1e-10, max_iter=100_000)
    error = -cross_val_score(judge, X, y, scoring="neg_mean_squared_error").mean()
    print(f"{type(model).__name__}: {model.alpha_:10.5f} {error:10.2f} {1000 * seconds:9.1f} ms")


print("The first run compiles sparho's kernels, which takes a while. Later runs load them.", flush=True)
LassoHO().fit(X, y)

print(f"\nDiabetes data, {X.shape[0]} rows and {X.shape[1]} features, 5 folds")
print(f"{'alpha':>19} {'CV error':>10} {'warm time':>12}")
report(LassoHO())
report(LassoCV())
print("\nThe warm time is the best of 5 fits. Where the error is flat, distant alphas are equally good.")
