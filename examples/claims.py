"""Price motor policies by the frequency and the severity of their claims. The data are generated."""

import numpy as np
import pandas as pd

import sparho

rng, n = np.random.default_rng(0), 40_000
policies = pd.DataFrame(
    {
        "driver": rng.choice(["young", "middle", "old"], n, p=[0.2, 0.5, 0.3]),
        "body": rng.choice(["hatchback", "saloon", "van", "sports"], n, p=[0.4, 0.3, 0.2, 0.1]),
        "district": pd.Categorical(rng.integers(60, size=n)),  # It has no effect.
        "log_value": rng.normal(0, 0.5, n),
    }
)
exposure = rng.uniform(0.1, 1, n)
true_rate = (
    0.2 * np.where(policies["driver"] == "young", 2, 1) * np.where(policies["body"] == "sports", 1.5, 1)
)
true_size = 1500 * np.exp(0.6 * policies["log_value"].to_numpy())
claims = rng.poisson(
    exposure * true_rate * rng.gamma(2, 1 / 2, n)
)  # Drivers differ in ways that no column shows.
cost = rng.gamma(1.5 * claims, true_size / 1.5)

frequency = sparho.NegativeBinomialRegressorHO().fit(policies, claims, offset=np.log(exposure))
print(frequency.summary(top=3))
print(f"\nTheta: {frequency.theta_:.1f}\n")

# A mean of several claims is more certain than one claim, so their number is its weight.
some = claims > 0
severity = sparho.GammaRegressorHO().fit(
    policies[some], cost[some] / claims[some], sample_weight=claims[some]
)
print(severity.summary(top=3), end="\n\n")

# Or both at once: the cost for a year, which is 0 for most policies.
direct = sparho.TweedieRegressorHO(power=1.4).fit(policies, cost / exposure, sample_weight=exposure)

premiums = {
    "frequency times severity": frequency.predict(policies, offset=0) * severity.predict(policies),
    "Tweedie": direct.predict(policies),
    "one price for all": cost.sum() / exposure.sum(),
}
for name, premium in premiums.items():
    print(f"Mean error of {name}: {np.abs(premium / (true_rate * true_size) - 1).mean():.1%}")
