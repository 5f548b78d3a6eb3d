"""
One table, six questions
========================

Predict, classify, impute, explain, measure dependence and compare, on the records of 442
patients with diabetes.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.metrics import log_loss

from skdensity import (
    DensityClassifier,
    DensityImputer,
    DensityOutlierDetector,
    DensityRegressor,
    MixtureDensity,
)
from skdensity.metrics import mutual_information, two_sample_test

table = load_diabetes(as_frame=True, scaled=False).frame
table.columns = [
    *["age", "sex", "BMI", "blood pressure", "cholesterol", "LDL", "HDL"],
    *["cholesterol / HDL", "log triglycerides", "glucose", "progression"],
]
table["sex"] = table["sex"].map(
    {1: "A", 2: "B"}
)  # the source does not say which is which
train, test = table[:342], table[342:]

# %%
# Predict
# -------
# The whole law of the disease's progression a year later, for each new patient. The bands
# are skewed where the outlook is good, and never negative.

X, y = train.drop(columns="progression"), train["progression"]
laws = DensityRegressor().fit(X, y).predict_distribution(test[X.columns])
order = laws.mean().argsort()
laws, truth = laws[order], test["progression"].to_numpy()[order]

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ranks = np.arange(len(laws))
for level, alpha in (0.9, 0.2), (0.5, 0.4):
    band = laws.interval(level).T
    left.fill_between(ranks, *band, color="C0", alpha=alpha, lw=0, label=f"{level:.0%}")
left.plot(ranks, truth, "k.", label="observed")
low, high = laws.interval(0.9).T
inside = np.mean((low <= truth) & (truth <= high))
left.set(xlabel="new patients, by predicted mean", ylabel="progression")
left.set(title=f"The 90% band holds {inside:.0%} of them")
left.legend()

grid = np.arange(0, 400)
for rank, color in (5, "C2"), (50, "C1"), (95, "C3"):
    right.plot(grid, laws[rank].pdf(grid), color=color, label=f"patient {rank}")
right.set(xlabel="progression", ylabel="probability", title="Three of the laws")
right.legend()

# %%
# Explain
# -------
# Three records are spoilt. The first two values are ordinary for their columns, and wrong
# only beside the rest of their rows.

records = test[:6].copy()
records.iloc[0, records.columns.get_loc("LDL")] -= 50
records.iloc[1, records.columns.get_loc("cholesterol / HDL")] += 2.5
records.iloc[2, records.columns.get_loc("glucose")] *= 10

detector = DensityOutlierDetector(contamination=0.05).fit(train)
blame, flagged = detector.explain(records), detector.predict(records) == -1

_, ax = plt.subplots(figsize=(10, 4), layout="constrained")
image = ax.imshow(blame, cmap="Oranges", vmin=0, vmax=20, aspect="auto")
for (i, j), value in np.ndenumerate(records.to_numpy()):
    text = value if isinstance(value, str) else f"{value:.4g}"
    ax.text(
        j, i, text, ha="center", va="center", color="w" if blame[i, j] > 12 else "k"
    )
ax.set_xticks(range(records.shape[1]), records.columns, rotation=30, ha="right")
ax.set_yticks(range(len(records)), np.where(flagged, "outlier", "ordinary"))
plt.colorbar(image, label="surprise beyond the usual (nats)", extend="max")

# %%
# Classify
# --------
# Probabilities, against those of a coin, whose log loss is 0.69.

classifier = DensityClassifier().fit(train.drop(columns="sex"), train["sex"])
probabilities = classifier.predict_proba(test.drop(columns="sex"))
print(f"log loss: {log_loss(test['sex'], probabilities):.2f}")

# %%
# Impute
# ------
# A tenth of all the cells are hidden, and filled from the others.

hidden = np.random.default_rng(0).random(table.shape) < 0.1
filled = DensityImputer().fit_transform(table.mask(hidden))
numbers = table.select_dtypes("number")
gaps = table.mask(hidden)[numbers.columns].isna()
error = (filled[numbers.columns] - numbers)[gaps].abs().mean()
naive = (numbers.median() - numbers)[gaps].abs().mean()
print("Error, over that of the column's median:", (error / naive).round(2), sep="\n")

# %%
# Measure dependence
# ------------------

density = MixtureDensity().fit(table)
for name in "BMI", "HDL", "age":
    print(f"{name}: {mutual_information(density, name, 'progression'):.2f} nats")

# %%
# Compare
# -------
# The training and the test rows should not differ. The younger and the older do.

print(f"train and test: p = {two_sample_test(train, test).pvalue:.3f}")
young, others = table["age"] < 50, table.drop(columns="age")
result = two_sample_test(others[young], others[~young])
print(
    f"by age: p = {result.pvalue:.3f}, most in {others.columns[result.shares.argmax()]}"
)
