"""Give each kind of measurement its own penalty. In these generated data, one kind holds the signal."""

import numpy as np
from sklearn.metrics import mean_squared_error

import sparho

rng = np.random.default_rng(0)
kind = np.repeat(["proteins", "transcripts", "methylation", "variants"], [50, 300, 300, 350])
X = rng.standard_normal((2150, len(kind)))
y = X[:, :20] @ rng.choice([-0.5, 0.5], 20) + rng.standard_normal(len(X))
train, test = slice(150), slice(150, None)

single = sparho.LassoHO().fit(X[train], y[train])
blocks = sparho.LassoHO(alpha_by=kind).fit(X[train], y[train])
print(blocks.summary(top=5))

errors = [mean_squared_error(y[test], model.predict(X[test])) for model in (single, blocks)]
print(f"\nTest error with one penalty: {errors[0]:.2f}")
print(f"Test error with one for each kind: {errors[1]:.2f}")
