"""Whether two tables come from the same law."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.containers import as_container
from .._core.reading import check_values
from .._core.schema import Schema
from .._core.validation import check_count, check_rng, check_weights
from .._data.weights import are_whole
from .._typing import Array, RandomState
from ._labels import common_schema, recode
from ._permutation import permutation_test

# Limits on the work: the rows that whole weights are expanded to, and the permutations.
_MAX_REPEATED, _MAX_PERMUTATIONS = 10**6, 10**5


@dataclass(frozen=True, eq=False)
class TwoSampleResult:
    """What `two_sample_test` found.

    Attributes
    ----------
    statistic : float
        Minus the log of the harmonic mean of the partial tests' p-values.
    pvalue : float
        The chance of so large a statistic, if both tables have the same law. It is at
        least ``1 / (n_permutations + 1)``.
    shares : ndarray of shape (n_features,)
        Each feature's part in the difference; they sum to 1. A change in how two
        features go together is split between them. With a large `pvalue` they are noise.
    feature_names : list or None
        The column names, if there were any.

    Examples
    --------
    >>> two_sample_test([[1], [2], [3]], [[1], [2], [3]]).pvalue
    1.0
    """

    statistic: float
    pvalue: float
    shares: Array
    feature_names: list[Any] | None


def two_sample_test(
    A: ArrayLike,
    B: ArrayLike,
    *,
    weights_a: ArrayLike | None = None,
    weights_b: ArrayLike | None = None,
    n_permutations: int = 999,
    random_state: RandomState = 0,
) -> TwoSampleResult:
    """Test whether two tables of independent rows have the same law, and see what differs.

    Each column is expanded in smooth functions of its pooled ranks, or in indicators of
    its labels. The two tables' means of these are compared for each column, for each
    pair of columns and for whole rows. The p-value comes from permuting the rows, so the
    level holds at any size, with ties, labels and missing cells. A change in how often
    a cell is missing counts as a difference.

    Parameters
    ----------
    A, B : array-like or data frame of shape (n_a, n_features) and (n_b, n_features)
        The two tables, with the same columns.
    weights_a, weights_b : array-like of shape (n_a,) and (n_b,), default=None
        Whole numbers count as repeats of a row. With any other weights, each row is kept
        with a chance in proportion to its weight, so very uneven ones cost power.
    n_permutations : int, default=999
        Number of permutations, at most 100,000.
    random_state : int, RandomState, Generator or None, default=0
        Source of the permutations.

    Returns
    -------
    TwoSampleResult
        With ``statistic``, ``pvalue`` and each feature's ``shares``.

    References
    ----------
    J. Neyman, "Smooth test for goodness of fit".

    A. Gretton, K. Borgwardt, M. Rasch, B. Schölkopf and A. Smola, "A kernel two-sample
    test".

    D. J. Wilson, "The harmonic mean p-value for combining dependent tests".

    Examples
    --------
    >>> import numpy as np
    >>> A, B = np.random.default_rng(0).normal(size=(2, 300, 3))
    >>> result = two_sample_test(A, B * [1, 2, 1])
    >>> result.pvalue, int(result.shares.argmax())
    (0.001, 1)
    """
    n_permutations = check_count("n_permutations", n_permutations, 1, _MAX_PERMUTATIONS)
    rng = check_rng(random_state)
    (first, a), (second, b) = _read("A", A), _read("B", B)
    named = first.names is not None and second.names is not None
    if len(first) != len(second) or (named and {*first.names} != {*second.names}):  # type: ignore[misc]
        raise ValueError(
            f"A and B must have the same columns; got {first.names or len(first)} and "
            f"{second.names or len(second)}."
        )
    if named and first.names != second.names:
        order = [second.names.index(name) for name in first.names]  # type: ignore[union-attr]
        second, b = second[order], b[:, order]
    common = common_schema(first, second)
    a = _unweighted(a, weights_a, rng)
    b = _unweighted(recode(b, second, common), weights_b, rng)
    for x, y in zip(a.T, b.T, strict=True):
        if _is_single_precision(x) or _is_single_precision(y):
            with np.errstate(over="ignore"):  # or 0.1 would differ between the tables
                x[:], y[:] = x.astype(np.float32), y.astype(np.float32)
    labelled = [common.label_kind(j) == "categorical" for j in range(len(common))]
    found = permutation_test(a, b, labelled, n_permutations, rng)
    return TwoSampleResult(*found, common.names)


def _read(name: str, X: Any) -> tuple[Schema, Array]:
    if not hasattr(X, "columns") and np.ndim(X) == 1 and not hasattr(X, "to_frame"):
        X = np.asanyarray(X)[:, None]
    if not all((X := as_container(X)).shape):
        raise ValueError(f"{name} must have rows and columns; got shape {X.shape}.")
    schema, rows = Schema.learn(X)
    check_values(rows, schema)
    return schema, rows.copy()


def _is_single_precision(x: Array) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(x, x.astype(np.float32), equal_nan=True)


def _unweighted(X: Array, weights: Any, rng: np.random.Generator) -> Array:
    """Independent rows from the weighted law."""
    if (weights := check_weights(weights, len(X))) is None:
        return X
    if not are_whole(weights):
        return X[rng.random(len(X)) < weights / weights.max()]
    counts = weights.astype(np.int64)
    if weights.sum() > _MAX_REPEATED:
        counts = rng.binomial(counts, _MAX_REPEATED / weights.sum())
    return X.repeat(counts, axis=0)
