"""
Classes and outliers
====================

Bayes' rule on one density for each class, and a threshold on one density.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay

from skdensity import DensityClassifier, DensityOutlierDetector

X, y = make_moons(600, noise=0.2, random_state=0)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")

classifier = DensityClassifier().fit(X, y)
DecisionBoundaryDisplay.from_estimator(
    classifier, X, eps=0.3, cmap="RdBu", alpha=0.4, ax=left
)
left.scatter(*X.T, c=y, cmap="RdBu", s=8)
left.set(title="Probability of the blue class")

detector = DensityOutlierDetector(contamination=0.05).fit(X)
DecisionBoundaryDisplay.from_estimator(
    detector, X, eps=0.3, levels=[0, 100], colors=["tab:blue"], alpha=0.2, ax=right
)
flagged = detector.predict(X) == -1
right.scatter(*X[~flagged].T, color="0.4", s=8)
right.scatter(*X[flagged].T, color="C3", s=16)
right.set(title=f"{flagged.sum()} outliers among {len(X)} rows")
