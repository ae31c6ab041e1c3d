"""Find a gene signature for survival, beside a clinical variable, and draw its curves. The data are generated."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import sparho

rng, n = np.random.default_rng(0), 400
X = pd.DataFrame(rng.normal(8, 1, (n, 2000))).add_prefix("gene_").assign(age=rng.normal(60, 10, n))
log_hazard = (X.iloc[:, :4] - 8) @ [0.7, -0.7, 0.6, -0.6] + 0.03 * (X["age"] - 60)  # Only four genes matter.
death, last_visit = rng.exponential(6 * np.exp(-log_hazard)), rng.uniform(2, 15, n)
y = pd.DataFrame({"years": np.minimum(death, last_visit), "died": death <= last_visit})
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

# Age stays in the model, so the genes are chosen for what they add to it.
model = sparho.CoxRegressionHO(standardize=True, penalty_factor={"age": 0}).fit(X_train, y_train)
print(model.summary(top=6))
print("\nStrongest:", *model.coef_table()["feature"][:5])
print(f"Concordance on held-out patients: {model.score(X_test, y_test):.2f}")

years = np.linspace(0, 10, 101)
curves = pd.DataFrame(model.predict_survival_function(X_test, years), columns=years)
thirds = pd.qcut(model.predict(X_test), 3, labels=["low risk", "medium risk", "high risk"])
by_risk = curves.groupby(thirds, observed=True).mean()
print("Survival at five years, from low risk to high:", *by_risk[5.0].round(2))

by_risk.T.plot(drawstyle="steps-post", xlabel="years", ylabel="predicted survival", ylim=(0, 1))
plt.savefig("survival_curves.png")
