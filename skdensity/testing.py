"""Checks that an estimator is a density, which ``check_estimator`` cannot see."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.base import clone

from ._distributions.boxes import points_below
from ._meta.foreign import seeded_clone
from ._typing import Array
from .base import BaseDensity, Distribution
from .exceptions import UnsupportedError

__all__ = ["check_density"]

_N_ROWS, _N_DRAWS = 300, 20_000
#: Masses and distribution functions must agree this well: 0.02 is over five standard
#: errors of a share of that many draws.
_TOLERANCE = 0.02


def check_density(
    estimator: Any, X: Any = None, *, n_features: Sequence[int] = (1, 2, 3, 6)
) -> None:
    """Check that an estimator's methods describe one law, of mass 1.

    - The mass is 1, integrated over the continuous columns and summed over the levels.
    - Draws follow ``pdf``, and agree with ``cdf``, ``ppf`` and every ``marginal``.
    - A ``conditional`` times a ``marginal`` is the joint density, one row at a time or
      many at once, and a missing cell is integrated out.
    - Whole weights give what repeated rows give, in any order, and relabelling
      changes nothing.

    Parameters
    ----------
    estimator : BaseDensity
        Unfitted; it is cloned, and seeded if it is not.
    X : array-like or data frame of shape (n_samples, n_features), default=None
        Training rows to check on. The default is 300 made-up rows between 0 and 6, for
        each of `n_features`; then a column of each kind, and a table of them all.
    n_features : sequence of int, default=(1, 2, 3, 6)
        The widths of the continuous tables.

    Raises
    ------
    AssertionError
        At the first check that fails. The message names it, and a note names the data.

    Examples
    --------
    >>> from skdensity import HistogramDensity
    >>> from skdensity.testing import check_density
    >>> check_density(HistogramDensity(), n_features=[1, 2])
    """
    if not isinstance(estimator, BaseDensity):
        raise TypeError(
            f"estimator must be an instance of BaseDensity; got {estimator!r}."
        )
    template = seeded_clone(estimator, 0)
    for name, rows in _tables(n_features) if X is None else [("the rows of X", X)]:
        try:
            _check_table(template, rows)
        except Exception as error:
            error.add_note(f"While checking {estimator!r} on {name}.")
            raise


def _tables(widths: Sequence[int]) -> Iterator[tuple[str, Array]]:
    rng = np.random.default_rng(0)
    shared = rng.beta(2, 4, (_N_ROWS, 1))
    for d in widths:
        yield f"{d} continuous features", 4 * shared + 2 * rng.beta(1, 2, (_N_ROWS, d))
    noisy = 4 * shared[:, 0] + 2 * rng.beta(1, 2, (4, _N_ROWS))
    columns = {
        "continuous": noisy[0],
        "discrete": noisy[1].round(),
        "inflated": (noisy[2] - 1.5).clip(0),
        "categorical": np.array(["low", "mid", "high"])[
            np.digitize(noisy[3], [1.5, 2.8])
        ],
    }
    for kind in "discrete", "inflated", "categorical":
        yield f"one {kind} column", columns[kind][:, None]
    yield "a column of each kind", np.array([*columns.values()], dtype=object).T


def _require(holds: Any, failure: str) -> None:
    if not np.all(holds):
        raise AssertionError(failure)


def _check_table(template: BaseDensity, X: Any) -> None:
    fitted = clone(template).fit(X)
    law, rows = fitted.distribution_, fitted._check_queries(X)
    draws = law.sample(_N_DRAWS, np.random.default_rng(1))
    _require(draws.shape == (_N_DRAWS, rows.shape[1]), "sample has the wrong shape.")
    _require(np.isfinite(law.log_pdf(draws[:1000])), "Some draws have no density.")
    labelled = np.array(fitted.feature_kinds_) == "categorical"
    with suppress(UnsupportedError):
        _check_mass_and_draws(law, draws, labelled)
        _check_distribution_functions(law, draws)
        if law.n_features > 1:
            _check_conditionals(law, draws[:3])
    scores = fitted.score_samples(X)
    _check_weights(template, fitted, rows)
    if labelled.any():
        _check_relabelling(template, fitted, rows, scores)


def _check_mass_and_draws(law: Distribution, draws: Array, labelled: Array) -> None:
    """Compare with a known density g, by bounded importance ratios.

    For any set A, the mean of ``1[A] g / (p + g)`` under p equals that of
    ``1[A] p / (p + g)`` under g, if and only if p has mass 1 and its draws follow it.
    """
    n = len(draws) // 4
    if law.n_features == 1 and not labelled[0]:
        knots = law.knots()
        x = np.interp(
            np.arange(0, len(knots) - 1, 1 / 32), np.arange(len(knots)), knots
        )
        mass = np.exp(law.log_pdf((x[1:] + x[:-1])[:, None] / 2)) @ np.diff(x)
        _require(abs(mass - 1) < _TOLERANCE / 2, f"The mass is {mass:.3f}, not 1.")
    draws = _spread_over_cells(law, draws, labelled)
    reference = _Reference(draws[n:], labelled)
    sides = []
    for X, sign in (draws[:n], 1), (reference.sample(n, np.random.default_rng(2)), -1):
        sets = np.c_[np.ones(n), np.median(draws, axis=0) >= X]
        sides.append(
            sets * expit(sign * (reference.log_pdf(X) - law.log_pdf(X)))[:, None]
        )
    gap = np.abs(sides[0].mean(axis=0) - sides[1].mean(axis=0))
    noise = np.sqrt((sides[0].var(axis=0) + sides[1].var(axis=0)) / n)
    allowed = 4.5 * noise + _TOLERANCE * sides[0].mean(axis=0)
    _require(gap <= allowed, "The mass is not 1, or the draws do not follow pdf.")


def _spread_over_cells(law: Distribution, draws: Array, labelled: Array) -> Array:
    """Move the draws on a level anywhere in its cell, as ``pdf`` has them."""
    draws, rng = draws.copy(), np.random.default_rng(4)
    for j in np.flatnonzero(~labelled):
        marginal, x = law.on(np.array([j])), draws[:, j]
        if (on_level := np.isin(x, marginal.levels())).any():
            levels, which = np.unique(x[on_level], return_inverse=True)
            below = points_below(marginal, levels)[:, None]
            masses = marginal.cdf(levels[:, None]) - marginal.cdf(below)
            widths = masses / np.exp(marginal.log_pdf(levels[:, None]))
            x[on_level] += widths[which] * rng.uniform(-0.499, 0.499, len(which))
    return draws


class _Reference:
    """A Student law on the numbers of some draws, and their frequencies on the labels."""

    def __init__(self, draws: Array, labelled: Array):
        self.labelled, self.draws = labelled, draws
        numbers = draws[:, ~labelled]
        numbers = numbers.clip(*np.quantile(numbers, [0.005, 0.995], axis=0))
        self.center, self.scale = (
            numbers.mean(axis=0),
            numbers.std(axis=0) + 1e-3 * ~np.ptp(numbers, axis=0).astype(bool),
        )
        Z = (numbers - self.center) / self.scale
        shape = Z.T @ Z / len(Z) + 1e-3 * np.eye(Z.shape[1])
        self.law = stats.multivariate_t(shape=shape, df=8) if Z.shape[1] else None

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        X = rng.permuted(self.draws, axis=0)[:n]
        if self.law:
            Z = self.law.rvs(n, random_state=rng).reshape(n, -1)
            X[:, ~self.labelled] = self.center + self.scale * Z
        return X

    def log_pdf(self, X: Array) -> Array:
        out = np.zeros(len(X))
        if self.law:
            Z = (X[:, ~self.labelled] - self.center) / self.scale
            out += self.law.logpdf(Z) - np.log(self.scale).sum()
        for j in np.flatnonzero(self.labelled):
            x = np.sort(self.draws[:, j])
            counts = x.searchsorted(X[:, j], "right") - x.searchsorted(X[:, j])
            out += np.log(np.maximum(counts, 1e-9) / len(x))
        return out


def _check_distribution_functions(law: Distribution, draws: Array) -> None:
    q = np.linspace(0.02, 0.98, 25)
    for j, x in enumerate(draws.T):
        marginal = law.on(np.array([j]))
        points = np.quantile(x, q, method="lower")
        gap = np.abs(
            marginal.cdf(points[:, None]) - (x <= points[:, None]).mean(axis=1)
        )
        _require(
            gap < _TOLERANCE,
            f"The cdf of feature {j} is {gap.max():.3f} off its draws.",
        )
        quantiles = marginal.ppf(q)[:, None]
        reached = marginal.cdf(quantiles)
        exact = np.abs(reached - q) < 1e-4
        on_level = np.isin(quantiles[:, 0], marginal.levels()) & (reached >= q - 1e-9)
        first = (x < quantiles).mean(axis=1) < q + _TOLERANCE
        _require(first & (exact | on_level), f"ppf does not invert cdf on feature {j}.")
    corners = np.r_[draws[:3], np.quantile(draws, [0.5, 0.9], axis=0, method="lower")]
    gap = np.abs(
        law.cdf(corners) - (draws <= corners[:, None]).all(axis=2).mean(axis=1)
    )
    _require(gap < _TOLERANCE, f"The joint cdf is {gap.max():.3f} off the draws.")


def _check_conditionals(law: Distribution, rows: Array) -> None:
    d, joint = law.n_features, law.log_pdf(rows)
    for j in range(d) if d <= 4 else (0, d - 1):
        given, holed = law.others(np.array([j])), rows.copy()
        holed[:, j] = np.nan
        marginal = law.marginal(given).log_pdf(rows[:, given])
        _require(
            np.abs(law.log_pdf_observed(holed) - marginal) < _TOLERANCE,
            f"A row that misses feature {j} does not get the marginal density.",
        )
        laws, y = [law.conditional(given, row[given]) for row in rows], rows[:, [j]]
        looped = np.array(
            [
                [*one.log_pdf(x[None]), *one.cdf(x[None])]
                for one, x in zip(laws, y, strict=True)
            ]
        )
        _require(
            np.abs(looped[:, 0] + marginal - joint) < 2.5 * _TOLERANCE,
            f"The conditional of feature {j} times the marginal is not the joint density.",
        )
        batched = law.conditionals(rows, j)
        _require(
            np.abs(np.c_[batched.log_pdf(y), batched.cdf(y)] - looped)
            < 2.5 * _TOLERANCE,
            f"Conditionals of feature {j} for many rows differ from those for one.",
        )


def _fit_rows(
    template: BaseDensity, like: BaseDensity, rows: Array, weights: Any = None
) -> BaseDensity:
    """A clone fitted on encoded rows, in the form that ``like`` was given."""
    X = like._schema.decode(rows, as_frame=True if like._schema.library else "auto")
    return clone(template).fit(X, sample_weight=weights)


def _check_weights(template: BaseDensity, fitted: BaseDensity, rows: Array) -> None:
    rng = np.random.default_rng(3)
    counts = rng.integers(1, 3, len(rows)) + 2 * (rows[:, 0] > np.nanmedian(rows[:, 0]))
    repeated = rng.permutation(rows.repeat(counts, axis=0))
    fits = (
        _fit_rows(template, fitted, rows, counts),
        _fit_rows(template, fitted, repeated),
    )
    first, second = (fit.distribution_.log_pdf_observed(rows) for fit in fits)
    _require(
        np.isclose(first, second, rtol=0, atol=2.5 * _TOLERANCE).mean() > 0.9,
        "Whole weights do not give what repeated rows give.",
    )


def _check_relabelling(
    template: BaseDensity, fitted: BaseDensity, rows: Array, scores: Array
) -> None:
    swapped = rows.copy()
    for j in np.flatnonzero(np.array(fitted.feature_kinds_) == "categorical"):
        seen = ~np.isnan(rows[:, j])
        levels, which = np.unique(rows[seen, j], return_inverse=True)
        swapped[seen, j] = np.roll(levels, 1)[which]
    after = _fit_rows(template, fitted, swapped).distribution_.log_pdf_observed(swapped)
    _require(
        np.allclose(after, scores, rtol=0, atol=1e-3), "Relabelling changes the scores."
    )
