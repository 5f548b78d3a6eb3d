"""Warnings and errors of skdensity.

An iteration or a sampler that does not converge raises scikit-learn's
:class:`~sklearn.exceptions.ConvergenceWarning`.
"""

__all__ = [
    "DegenerateDataWarning",
    "SkdensityWarning",
    "UnsupportedError",
    "UnusedSelectionWarning",
]


class SkdensityWarning(UserWarning):
    """Base class of the package's warnings.

    Examples
    --------
    >>> import warnings
    >>> from skdensity.exceptions import SkdensityWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", SkdensityWarning)
    """


class DegenerateDataWarning(SkdensityWarning):
    """Some columns cannot be modelled as they are.

    They are collinear, constant though called continuous, identifiers, or levels that
    split the rows too finely. The fit is finite all the same. The message
    names the column and what was done.

    Examples
    --------
    >>> import warnings
    >>> from skdensity.exceptions import DegenerateDataWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", DegenerateDataWarning)
    """


class UnusedSelectionWarning(SkdensityWarning):
    """The bandwidth that a selector chose in a pipeline reached no estimator.

    Examples
    --------
    >>> import warnings
    >>> from skdensity.exceptions import UnusedSelectionWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", UnusedSelectionWarning)
    """


class UnsupportedError(NotImplementedError, ValueError):
    """The fitted model has no closed form and no sound numerical route for a request.

    Examples
    --------
    >>> from skdensity.exceptions import UnsupportedError
    >>> issubclass(UnsupportedError, ValueError)
    True
    """
