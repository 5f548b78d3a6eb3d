"""
A table as it comes
===================

Labels, a count, exact zeros and dates, in one density. Levels are bars and violins, atoms
are stems, and ``by=`` gives each group its own curve.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skdensity import ParzenDensity
from skdensity.plotting import ContourDisplay, DensityDisplay, PairDisplay

rng, n = np.random.default_rng(0), 2000
tier = rng.choice(3, n, p=[0.55, 0.3, 0.15])
days = rng.normal(100 * tier, 60)
customers = pd.DataFrame(
    {
        "joined": pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D"),
        "spent": rng.gamma(4, 10 + 8 * tier) * (rng.random(n) < 0.5 + 0.2 * tier),
        "seats": 1 + rng.binomial(4, 0.1 + 0.3 * tier),
        "plan": np.array(["free", "pro", "team"])[tier],
    }
)
model = ParzenDensity().fit(customers)
print(dict(zip(customers, model.feature_kinds_, strict=True)))
PairDisplay.from_estimator(model, customers)

# %%
# The same density, within each plan.
_, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
DensityDisplay.from_estimator(model, feature="seats", by="plan", ax=axes[0])
DensityDisplay.from_estimator(model, feature="spent", by="plan", ax=axes[1])
ContourDisplay.from_estimator(
    model, features=["joined", "spent"], by="plan", ax=axes[2]
)
