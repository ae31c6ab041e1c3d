"""Find the few genes, among thousands, that tell tumours from healthy tissue. The data are generated."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.utils import resample

import sparho

rng = np.random.default_rng(0)
diagnosis = rng.permutation(np.repeat(["healthy", "tumour"], 50))
levels = rng.normal(8, 1, (100, 2000))
levels[diagnosis == "tumour", :4] += [1.5, -1.5, 1.5, -1.5]  # Only the first four genes matter.
expression = pd.DataFrame(levels * rng.uniform(0.5, 5, 2000)).add_prefix("gene_")

# The one-standard-error rule gives a shorter list at nearly the same loss.
model = sparho.LogisticRegressionHO(standardize=True, rule="1se").fit(expression, diagnosis)
print(model.summary(top=8))

# Refits to resampled patients show how much the list varies. That is no test: chance findings recur too.
fixed = sparho.LogisticRegressionHO(alpha=model.alpha_, standardize=True)
fits = (fixed.fit(*resample(expression, diagnosis, random_state=seed)) for seed in range(50))
share = pd.Series(np.mean([fit.coef_[0] != 0 for fit in fits], axis=0), expression.columns)
print("\nSelected in half of the bootstrap fits:", *share.index[share >= 0.5])

# The folds that chose alpha cannot also judge it, so the whole fit is repeated inside outer folds.
print(f"Accuracy on held-out patients: {cross_val_score(model, expression, diagnosis).mean():.2f}")
