"""The densities inside a classifier or a detector, which are fitted on plain arrays."""

from typing import Any

from sklearn.base import clone

from .._data.sample import Sample
from .._typing import Array
from ..base import BaseDensity
from .foreign import call_on_array, fit_to_sample, named_warnings


def fit_member(template: Any, sample: Sample, owner: Any) -> Any:
    """Fit a clone, whose warnings and features go by the owner's column names."""
    with named_warnings(owner):
        member = fit_to_sample(clone(template), sample)
    if isinstance(member, BaseDensity) and hasattr(owner, "feature_names_in_"):
        member.feature_names_in_ = owner.feature_names_in_
    return member


def score_member(member: Any, X: Array) -> Array:
    """Its log density at rows that the owner has checked."""
    if isinstance(member, BaseDensity):
        return member.distribution_.log_pdf(X)
    return call_on_array(member.score_samples, X)
