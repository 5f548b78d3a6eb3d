"""Density estimation with a constrained deep Gaussian process prior."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.intervals import IntervalMixin
from .._core.validation import (
    check_count,
    check_rng,
)
from .._data.findings import Findings
from .._data.table import Table
from .._distributions.base import Distribution
from .._typing import Array, RandomState
from ..base import BaseDensity
from ..exceptions import DegenerateDataWarning
from . import defaults
from .density import Densities, build_posterior
from .distribution import credible_band, posterior_mean
from .importance_sampling import systematic
from .input_map_fit import fit_box
from .parameters import (
    DeepGPMixin,
    diagnose,
    probes,
    sampling_trouble,
    thin,
    unused_rows,
    warn_untrusted,
)
from .posterior import sample_prior
from .projection_pursuit import interesting_directions

_TRUSTED_FEATURES = 10
_ROWS_PER_FEATURE = 10
_QUADRATURE_LIMIT = 0.1


class DeepGPDensity(DeepGPMixin, IntervalMixin, BaseDensity):
    """Posterior mean density under a constrained deep Gaussian process prior.

    The density is ``exp(Z_H ∘ ... ∘ Z_1)``, normalised, where each layer is a Gaussian
    process conditioned on bounds on its values and derivatives (Bachoc and Lagnoux).
    The hidden layers warp the space, so the amount of smoothing varies from place to
    place. The posterior is sampled by Hamiltonian Monte Carlo.

    Parameters
    ----------
    hidden_layers : tuple of int or "auto", default="auto"
        Width of each hidden layer; ``()`` is a plain logistic Gaussian process.
        ``"auto"`` is ``(1,)`` for one feature, and else one layer of
        ``n_features + 1`` units, at most 12. A unit of three or more inputs is additive.
    prior : {"matern", "integrated-brownian", "riemann-liouville"}, default="matern"
        Family of every process.
    smoothness : float, default=2.5
        Regularity of the paths, from 0.1 to 10. Brownian motion integrated N times has
        N + 0.5.
    derivative_bound : float, default=200.0
        Bound on the partial derivatives of every layer after the first.
    bounds : pair, or one pair per feature, default=None
        Known limits ``(low, high)`` of the data; None leaves a side open.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
    max_rows : int, default=4096
        Most rows used with three or more features, or two that are nearly collinear;
        at least 256. More are thinned evenly, with a warning. Otherwise rows are
        counted on a grid, and all are used.
    n_warmup, n_draws : int, default=None
        Iterations of each chain that tune the sampler, and that follow. None chooses
        by the number of features, as it does for `n_chains` and `n_steps`.
    n_chains : int, default=None
        Number of chains.
    n_steps : int, default=None
        Leapfrog steps in an iteration.
    n_jobs : int, default=None
        Processes that share the groups of chains. The default number of chains is one
        group. It does not change the result.
    random_state : int, RandomState, Generator or None, default=0
        Source of randomness.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    diagnostics_ : dict
        For the log density at 20 typical points: ``r_hat`` (the worst),
        ``r_hat_median``, ``ess`` (the median effective sample size) and ``ess_min``.
        For the sampler: ``divergences`` among ``n_draws``, ``acceptance`` and
        ``step_size``. ``quadrature_error`` is the median change in the log normalising
        constant under a finer rule, and ``n_rows`` the effective number of rows used.
    hidden_layers_ : tuple of int
        Width of each hidden layer.
    distribution_ : object
        The posterior mean density.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if there are any.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DeepGPDensity
    >>> X = np.random.default_rng(0).normal(size=(500, 1))
    >>> model = DeepGPDensity(random_state=0).fit(X)
    >>> model.pdf([[0.0]]).round(1)
    array([0.4])
    >>> model.posterior_draws([[0.0], [1.0]], n_draws=50).shape
    (50, 2)
    """

    def _fit_continuous(self, table: Table) -> Distribution:
        sample = table.sample
        d, kind = sample.n_features, min(sample.n_features, 3)
        architecture = self._check_architecture(d, defaults.density_widths(d))
        run = defaults.DENSITY_RUNS[kind]
        self._check_run(run)  # an error comes before any warning
        rng = check_rng(self.random_state)
        box = fit_box(sample, table.support)
        problem = build_posterior(
            sample, box, architecture, self._check_max_rows(), rng
        )
        n_rows = problem.posterior.likelihood.size
        unused = unused_rows(n_rows, sample.n_effective)
        warned = self._warn_about_data(table, unused)

        directions = interesting_directions(problem.rows, problem.counts)
        chains = self._sample_posterior(problem.posterior, directions, run, rng)
        blank, states = problem.densities, thin(chains, defaults.KEPT_DRAWS[kind])
        self._densities = blank.with_states(states, blank.fine_rule())
        self.hidden_layers_ = architecture.widths

        every = blank.with_states(np.concatenate(chains.draws), problem.rule)
        coarse = every.log_z[systematic(np.ones(len(every.log_z)), len(states))]
        error = float(np.median(np.abs(self._densities.log_z - coarse)))
        self.diagnostics_ = diagnose(
            chains, every.log_draws(probes(problem.rows, problem.counts))
        ) | {"quadrature_error": error, "n_rows": n_rows}
        if not warned:
            warn_untrusted(
                _quadrature_trouble(error) or sampling_trouble(self.diagnostics_),
                unused,
            )
        return posterior_mean(self._densities)

    def _warn_about_data(self, table: Table, unused: str | None) -> bool:
        """Say what is wrong with the data before the sampler spends time on them."""
        sample, d = table.sample, table.sample.n_features
        if findings := Findings.of(sample):
            action = (
                f"The deep GP puts a narrow smooth peak there. {unused or ''}".rstrip()
            )
            message = findings.describe(table.labels, action, action)
            self._warnings.append(DegenerateDataWarning(message))
            return True
        if d > _TRUSTED_FEATURES or (
            d > 2 and sample.n_effective < _ROWS_PER_FEATURE * d
        ):
            warn_untrusted(
                f"{d} features on {sample.n_effective:.0f} rows are too many for a deep GP "
                f"density, which needs at most {_TRUSTED_FEATURES} features and "
                f"{_ROWS_PER_FEATURE} rows for each. Reduce the features, or use "
                "ParzenDensity.",
                unused,
            )
            return True
        return False

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        return credible_band(self._densities, X, level)

    def posterior_draws(self, X: ArrayLike, n_draws: int | None = None) -> Array:
        """Evaluate densities drawn from the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        n_draws : int, default=None
            Number of draws, evenly spread over the chains. None gives all that the
            model keeps, whose mean is `pdf`.

        Returns
        -------
        ndarray of shape (n_draws, n_samples)
            One density per row, in the units of `X`.
        """
        return self._evaluate(self._draws(n_draws), X)

    def prior_draws(
        self, X: ArrayLike, n_draws: int = 10, random_state: RandomState = None
    ) -> Array:
        """Evaluate densities drawn from the constrained prior, on the fitted box.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        n_draws : int, default=10
            Number of draws.
        random_state : int, RandomState, Generator or None, default=None
            Source of randomness.

        Returns
        -------
        ndarray of shape (n_draws, n_samples)
            One density per row, in the units of `X`.
        """
        fitted, n_draws = self._draws(None), check_count("n_draws", n_draws)
        states = sample_prior(fitted.network, n_draws, check_rng(random_state))
        return self._evaluate(fitted.with_states(states, fitted.fine_rule()), X)

    def layer_draws(self, X: ArrayLike, n_draws: int | None = None) -> list[Array]:
        """Evaluate every layer of the draws of `posterior_draws`.

        Layers are not identified: a unit and its mirror image give the same density.
        Draw them one by one, and do not average them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        n_draws : int, default=None
            As in `posterior_draws`.

        Returns
        -------
        list of ndarray of shape (n_draws, n_samples, width)
            The output of each hidden layer, in [-1, 1], and then of the last layer,
            of width 1: the log density against the base measure, up to a constant.
        """
        draws = self._draws(n_draws)
        U, network = draws.box.forward(self._check_queries(X))[0], draws.network
        return [
            np.concatenate(
                [values.mT for _, values in network.blocks(draws.states, U, layer)],
                axis=1,
                dtype=float,
            )
            for layer in range(len(network.layers))
        ]

    def _draws(self, n_draws: int | None) -> Densities:
        self._fitted()
        if n_draws is None:
            return self._densities
        kept = len(self._densities.states)
        n_draws = check_count("n_draws", n_draws, 1, kept)
        return self._densities[systematic(np.ones(kept), n_draws)]

    def _evaluate(self, densities: Densities, X: ArrayLike) -> Array:
        X = self._check_queries(X)
        U, log_jacobian = densities.box.forward(X)
        log_jacobian[~densities.box.support.contains(X)] = -np.inf
        return np.exp(densities.log_draws(U) + log_jacobian)


def _quadrature_trouble(error: float) -> str | None:
    if error <= _QUADRATURE_LIMIT:
        return None
    return (
        f"The quadrature misses part of the density (the log normalising constant moves "
        f"by {error:.2f} under a finer rule), so the estimate is unreliable. Use fewer "
        "features, a smaller derivative_bound, or ParzenDensity."
    )
