"""Classification with a constrained deep Gaussian process prior."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from .._core.reading import check_values, read_queries, read_table, settle
from .._core.validation import atomic, check_rng, warn
from .._data.table import Table
from .._typing import Array
from . import defaults
from .classification import (
    DrawnChance,
    TabulatedChance,
    discriminant_directions,
    one_against_rest,
    tally,
)
from .design import Design
from .diagnostics import diagnose, probes
from .input_map_fit import fit_input_map
from .parameters import DeepGPMixin, sampling_trouble, thin, untrusted, unused_rows
from .posterior import Posterior


class DeepGPClassifier(DeepGPMixin, ClassifierMixin, BaseEstimator):
    """Posterior mean class probabilities under a constrained deep Gaussian process.

    The log odds have the prior that :class:`DeepGPDensity` gives the log density. With
    more than two classes, each is fitted against the rest and the probabilities are
    normalised.

    Parameters
    ----------
    hidden_layers : tuple of int or "auto", default="auto"
        Width of each hidden layer. ``"auto"`` is ``(1,)`` for one feature and ``(3,)``
        for more. A unit of three or more inputs is additive.
    prior : {"matern", "integrated-brownian", "riemann-liouville"}, default="matern"
        Family of every process.
    smoothness : float, default=2.5
        Regularity of the paths, from 0.1 to 10.
    derivative_bound : float, default=200.0
        Bound on the partial derivatives of every layer after the first.
    bounds : pair, or one pair per feature, default=None
        Known limits of the features. A query beyond one is treated as lying on it.
    feature_kinds : str or dict, default="auto"
        As in :class:`DeepGPDensity`. Each common label of a categorical column becomes an
        input of 0 or 1, and so does each atom, beside its column's value. A label that is
        rare or was never seen sets none.
    max_rows : int, default=None
        Most distinct rows used, once nearby ones are merged; at least 256, and 4096 for
        None. Past it, a class and the rest are each thinned to half as many, with a
        warning.
    n_warmup, n_draws : int, default=None
        Iterations of each chain that tune the sampler, and that follow.
    n_chains : int, default=None
        Number of chains.
    n_steps : int, default=None
        Leapfrog steps in an iteration.
    n_jobs : int, default=None
        Processes that share the groups of chains. It does not change the result.
    random_state : int, RandomState, Generator or None, default=0
        Source of randomness.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. One whose rows all have weight 0 has probability 0.
    diagnostics_ : dict
        As in :class:`DeepGPDensity`, for the log odds and with no quadrature error.
        With several classes, those of the class whose chains agree least.
    hidden_layers_ : tuple of int
        Width of each hidden layer.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if there are any.

    References
    ----------
    Bachoc and Lagnoux, "Posterior contraction rates for constrained deep Gaussian
    processes in density estimation and classification".

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skdensity import DeepGPClassifier
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> DeepGPClassifier(random_state=0).fit(X, y).predict([[0, 1], [1, -0.5]])
    array([0, 1])
    """

    @atomic
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Sample the posterior of the log odds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows: numbers, times or labels.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted estimator.
        """
        columns, labels = self._check_data(X, y, sample_weight)
        self._design = Design.of(columns)
        sample = columns.sample.with_values(self._design(columns.sample.X))
        d, run = sample.n_features, defaults.CLASSIFIER_RUN
        architecture = self._check_architecture(d, defaults.classifier_widths(d))
        max_rows = self._check_max_rows() or defaults.CLASSIFIER_ROWS
        rng = check_rng(self.random_state)
        self._input_map = fit_input_map(sample, self._design.support(columns.support))
        network = architecture.build(d, defaults.LOG_ODDS)
        U = self._input_map.forward(sample.X)[0]
        points, table = tally(U, labels, sample.weights)

        self._chances: list[DrawnChance | TabulatedChance] = []
        reports: list[dict[str, Any]] = []
        for label in [1] if len(table) == 2 else range(len(table)):
            used, likelihood, shift = one_against_rest(table, label, max_rows)
            U = points[used]
            posterior = Posterior(network, likelihood, network.layers[0].features(U))
            directions = discriminant_directions(U, likelihood)
            chains = self._sample_posterior(posterior, directions, run, rng)
            chance = DrawnChance(network, thin(chains, defaults.KEPT_DRAWS[2]), shift)
            self._chances.append(
                TabulatedChance.of(chance, self._input_map) if d <= 2 else chance
            )
            states, at = np.concatenate(chains.draws), probes(U, likelihood.trials)
            log_odds = network.outputs(states, at)
            reports.append(diagnose(chains, log_odds) | {"n_rows": likelihood.size})

        self.hidden_layers_ = architecture.widths
        self.diagnostics_ = max(reports, key=lambda report: report["r_hat_median"])
        fewest = min(report["n_rows"] for report in reports)
        unused = unused_rows(fewest, table.sum())
        for warning in untrusted(sampling_trouble(self.diagnostics_), unused):
            warn(warning)
        return self

    def _check_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Array]:
        """Set ``classes_``; return the rows of positive weight and their class numbers."""
        y = validate_data(self, y=y)
        schema, table = read_table(self, X, sample_weight, self.feature_kinds)
        sample = table.sample
        check_consistent_length(
            sample.X if sample.dropped is None else sample.dropped[0], y
        )
        check_classification_targets(y)
        table = settle(table, schema, self.feature_kinds, self.bounds)
        self.feature_kinds_ = [kind.name for kind in table.kinds]
        self.classes_, labels = np.unique(y, return_inverse=True)
        if sample.dropped is not None:
            labels = labels[~sample.dropped[0]]
        self._weighted, labels = np.unique(labels, return_inverse=True)
        if len(self._weighted) < 2:
            raise ValueError(
                "DeepGPClassifier needs at least two classes with positive weight; got "
                f"one class, {self.classes_[self._weighted[0]]}."
            )
        return table, labels

    def predict_proba(self, X: ArrayLike) -> Array:
        """Compute the posterior mean probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        check_is_fitted(self, "diagnostics_")
        X = read_queries(self, X)
        check_values(X, self._schema, missing="Drop or impute such rows.")
        U = self._input_map.forward(self._design(X))[0]
        chances = np.column_stack([chance(U) for chance in self._chances])
        if len(self._weighted) == 2:
            chances = np.hstack([1 - chances, chances])
        probabilities = np.zeros((len(U), len(self.classes_)))
        probabilities[:, self._weighted] = chances / chances.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
