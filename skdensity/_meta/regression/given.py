"""A regressor of the user's, fitted on folds."""

from typing import Any

import numpy as np
from joblib import delayed
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from ..._core.containers import as_container
from ..._core.schema import Schema
from ..._core.weighting import MAX_REPEATED_ROWS
from ..._data.sample import Sample
from ..._data.table import Table
from ..._typing import Array
from ..design import Design
from ..foreign import seeded_clone, weight_argument
from .summary import Runner


def check_regressor(regressor: Any) -> None:
    """Check that something can be fitted and then predict numbers."""
    methods = all(hasattr(regressor, name) for name in ("fit", "predict"))
    if isinstance(regressor, type) or not methods or is_classifier(regressor):
        raise ValueError(
            "regressor must be 'auto', None or a scikit-learn regressor, such as Ridge(); "
            f"got {regressor!r}."
        )


def _reads_table(regressor: Any, schema: Schema, table: Table) -> bool:
    """Whether a regressor gets the table as it was given, rather than plain numbers."""
    parts = [regressor, *regressor.get_params().values()]
    if any(isinstance(part, Pipeline | FrozenEstimator) for part in parts):
        return True
    gaps_do = table.is_complete or get_tags(regressor).input_tags.allow_nan
    return schema.is_numeric and gaps_do


class GivenRegressor:
    """The mean of a regressor's fits on the folds."""

    def __init__(self, regressor: Any, schema: Schema, table: Table, design: Design):
        self.models = [regressor]
        self.design = None if _reads_table(regressor, schema, table) else design

    def inputs(self, X: Any, encoded: Array) -> Any:
        """What the regressor gets of some rows, which come both as given and encoded."""
        return as_container(X) if self.design is None else self.design.plain(encoded)

    def fit(
        self,
        X: Any,
        y: Array,
        sample: Sample,
        folds: Array,
        seed: int,
        run: Runner,
    ) -> Array:
        """Fit these `inputs` with the sample's weights, and predict them out of fold."""
        (regressor,) = self.models
        if isinstance(regressor, FrozenEstimator):
            return _predict(regressor, X)
        keyword, counts = weight_argument(regressor, every_step=False), sample.counts
        repeatable = sample.whole and sample.total <= MAX_REPEATED_ROWS
        if counts is not None and not (keyword or repeatable):
            raise ValueError(
                f"{type(regressor).__name__}.fit takes no sample_weight, so weights must be "
                f"whole numbers that sum to at most {MAX_REPEATED_ROWS:,}."
            )

        def fit_rows(rows: Array) -> Any:
            weights = {}
            rows = np.random.default_rng(seed).permutation(rows)  # for an inner search
            if counts is not None and keyword:
                weights[keyword] = counts[rows]
            elif counts is not None:
                rows = rows.repeat(counts[rows].astype(np.intp))
            # Under routing, a Pipeline would refuse a keyword that names a step.
            with config_context(enable_metadata_routing=False):
                model = seeded_clone(regressor, seed)
                return model.fit(_safe_indexing(X, rows), y[rows], **weights)

        held = folds == np.arange(folds.max() + 1)[:, None]
        self.models = run(
            (delayed(fit_rows)(np.flatnonzero(~h)) for h in held), len(held)
        )
        held_out = np.zeros(len(y))
        for model, rows in zip(self.models, held, strict=True):
            held_out[rows] = _predict(model, _safe_indexing(X, np.flatnonzero(rows)))
        return held_out

    def __call__(self, X: Any, encoded: Array) -> Array:
        """Predict rows."""
        X = self.inputs(X, encoded)
        return np.mean([_predict(model, X) for model in self.models], axis=0)


def _predict(model: Any, X: Any) -> Array:
    prediction = np.asarray(model.predict(X), dtype=float).ravel()
    if not np.isfinite(prediction).all():
        raise ValueError(f"The regressor {model!r} predicted NaN or infinity.")
    return prediction
