"""Density estimation with a constrained deep Gaussian process prior."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.intervals import IntervalMixin
from .._core.reading import check_values
from .._core.validation import check_count, check_rng
from .._data.findings import Findings
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.mixed import Mixed
from .._distributions.strata import stratify
from .._typing import Array, RandomState
from ..base import BaseDensity
from ..exceptions import DegenerateDataWarning, UnsupportedError
from . import defaults
from .base_measure import fit_base_measure
from .diagnostics import diagnose
from .draws import Draws, NetworkDraws
from .grid_density import grid_problem
from .input_map_fit import fit_input_map
from .parameters import (
    MAX_DRAWS,
    DeepGPMixin,
    sampling_trouble,
    thin,
    untrusted,
)
from .rows import dequantized_rows, systematic_resample, thin_rows
from .stratified import Part, StratifiedDraws
from .tilted_density import tilted_problem

# An error in the log normalising constant that makes a density 10% wrong; a convention.
_QUADRATURE_LIMIT = 0.1


class _Fit(NamedTuple):
    """The posterior of some continuous columns."""

    draws: NetworkDraws
    diagnostics: dict[str, Any]


class DeepGPDensity(DeepGPMixin, IntervalMixin, BaseDensity):
    """Posterior mean density under a constrained deep Gaussian process prior.

    The density is ``exp(Z_H ∘ ... ∘ Z_1)``, normalised, where each layer is a Gaussian
    process conditioned on bounds on its values and derivatives. The hidden layers warp
    the space, so the amount of smoothing varies from place to place. From three features
    on, it multiplies a mixture that is fitted first, and models what that misses. The
    posterior is sampled by Hamiltonian Monte Carlo.

    Parameters
    ----------
    hidden_layers : tuple of int or "auto", default="auto"
        Width of each hidden layer; ``()`` is a plain logistic Gaussian process.
        ``"auto"`` is ``(1,)`` for one feature, ``(3,)`` for two, and else a unit for
        each feature, at most 12. A unit of three or more inputs is additive.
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
    max_rows : int, default=None
        With three or more features, or two that are nearly collinear, the most rows
        that the sampler sees; at least 256. Its time grows with them. None uses all, as
        the base measure and the grid of one or two features always do.
    n_warmup, n_draws : int, default=None
        Iterations of each chain that tune the sampler, and that follow. None chooses
        by the number of features, as it does for `n_chains` and `n_steps`.
    n_chains : int, default=None
        Number of chains.
    n_steps : int, default=None
        Leapfrog steps in an iteration.
    n_jobs : int, default=None
        Processes that share the groups of chains. The default chains are one group,
        unless the table is large. It does not change the result.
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
        constant under another rule, and ``n_rows`` the effective number of rows used.
        With levels, those of the combination whose chains agree least, and the rows of
        all. It is empty if no column is continuous.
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

    References
    ----------
    Bachoc and Lagnoux, "Posterior contraction rates for constrained deep Gaussian
    processes in density estimation and classification".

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

    def _fit_columns(self, table: Table) -> Distribution:
        # A bad parameter is an error before any work, and even if no sampler will run.
        d = len(table.layout.with_coordinate)
        self.hidden_layers_ = self._check_architecture(
            d, defaults.density_widths(d)
        ).widths
        self._check_run(defaults.DENSITY_RUNS[1])
        self._check_max_rows()
        self._fits: list[_Fit] = []  # shared with the copies that fit the strata
        law, fits = super()._fit_columns(table), self._fits
        del self._fits
        self._report(table, fits)
        if not isinstance(law, Mixed):
            self._draws: Draws = fits[0].draws
            return law
        draws = (fit.draws for fit in fits)
        parts = [
            Part(s.states, s.coordinates, next(draws) if s.table else None)
            for s in stratify(table)
        ]
        self._draws = StratifiedDraws.of(law, parts, check_rng(self.random_state))
        return law

    def _fit_continuous(self, table: Table) -> Distribution:
        rng = check_rng(self.random_state)
        sample, d = table.sample, table.sample.n_features
        architecture = self._check_architecture(d, defaults.density_widths(d))
        input_map, kind = fit_input_map(sample, table.support), d
        problem = grid_problem(sample, input_map, architecture, rng)
        if problem is None:
            X, counts = dequantized_rows(sample, input_map, rng)
            base = fit_base_measure(X, counts, table.support, rng, bool(self.verbose))
            X, counts = thin_rows(X, counts, self._check_max_rows() or len(X))
            problem, kind = tilted_problem(X, counts, base, architecture, rng), 3
        posterior, network = problem.posterior, problem.posterior.network
        run = defaults.DENSITY_RUNS[kind]
        chains = self._sample_posterior(posterior, problem.directions, run, rng)
        draws = problem.blank.with_states(thin(chains, defaults.KEPT_DRAWS[kind]))

        states = np.concatenate(chains.draws)
        log_z = network.log_integrals(states, problem.nodes, problem.log_weights)
        kept = systematic_resample(np.ones(len(states)), len(draws))
        values = network.outputs(states, problem.probes) - log_z[:, None]
        diagnostics = diagnose(chains, values) | {
            "quadrature_error": float(np.median(np.abs(draws.log_z - log_z[kept]))),
            "n_rows": posterior.likelihood.size,
        }
        self._fits.append(_Fit(draws, diagnostics))
        return draws.mean()

    def _report(self, table: Table, fits: list[_Fit]) -> None:
        """Set ``diagnostics_``, and a warning if the fit needs one."""
        self.diagnostics_: dict[str, Any] = {}
        if not fits:
            return
        reports = [fit.diagnostics for fit in fits]
        self.diagnostics_ = max(reports, key=lambda report: report["r_hat_median"]) | {
            "quadrature_error": max(report["quadrature_error"] for report in reports),
            "n_rows": min(sum(r["n_rows"] for r in reports), table.sample.total),
        }
        part = table.continuous_part()
        if findings := Findings.of(part.sample):
            action = "The deep GP puts a narrow smooth peak there."
            message = findings.describe(part.labels, action, action)
            self._warnings.append(DegenerateDataWarning(message))
        else:
            trouble = _quadrature_trouble(self.diagnostics_["quadrature_error"])
            trouble = trouble or sampling_trouble(self.diagnostics_)
            self._warnings += untrusted(trouble)

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            lower, upper = np.exp(self._draws.log_band(X, level))
        return lower, upper

    def posterior_draws(self, X: ArrayLike, n_draws: int | None = None) -> Array:
        """Evaluate densities drawn from the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        n_draws : int, default=None
            Number of draws, evenly spread over the chains. None gives all that the
            model keeps, whose mean is `pdf`, up to Monte Carlo error from three
            features on.

        Returns
        -------
        ndarray of shape (n_draws, n_samples)
            One density per row, in the units of `X`.
        """
        return np.exp(self._thinned(n_draws).log_pdf(self._check_queries(X)))

    def prior_draws(
        self, X: ArrayLike, n_draws: int = 10, random_state: RandomState = None
    ) -> Array:
        """Evaluate densities drawn from the constrained prior.

        What was fitted before the process stays: the map of the features, the base
        measure, and the probabilities of levels.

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
        fitted, X = self._thinned(None), self._check_queries(X)
        n_draws = check_count("n_draws", n_draws, 1, MAX_DRAWS)
        return np.exp(fitted.from_prior(n_draws, check_rng(random_state)).log_pdf(X))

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

        Raises
        ------
        UnsupportedError
            If some column has levels or atoms.
        """
        draws, X = self._thinned(n_draws), self._check_queries(X)
        if not isinstance(draws, NetworkDraws):
            raise UnsupportedError(
                "layer_draws needs continuous columns: with levels or atoms, each "
                "combination of them has layers of its own. Fit the continuous columns "
                'of one group of rows, or pass feature_kinds="continuous".'
            )
        check_values(X, self._schema, missing="Layers need every cell of a row.")
        U, network = draws.inputs(X), draws.network
        return [
            np.concatenate(
                [values.mT for _, values in network.blocks(draws.states, U, layer)],
                axis=1,
                dtype=float,
            )
            for layer in range(len(network.layers))
        ]

    def _thinned(self, n_draws: int | None) -> Draws:
        self._fitted()
        if n_draws is None:
            return self._draws
        return self._draws.thin(check_count("n_draws", n_draws, 1, len(self._draws)))


def _quadrature_trouble(error: float) -> str | None:
    if error <= _QUADRATURE_LIMIT:
        return None
    return (
        f"The quadrature misses part of the density (the log normalising constant moves "
        f"by {error:.2f} under another rule), so the estimate is unreliable. Use a "
        "smaller derivative_bound, or MixtureDensity."
    )
