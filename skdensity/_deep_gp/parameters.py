"""What the deep Gaussian process estimators share: parameters, sampling, diagnostics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.validation import check_count, check_number, check_option
from .._typing import Array, RandomState
from . import defaults
from .defaults import MAX_FEATURES
from .hmc import Chains, Run
from .posterior import Posterior, sample_posterior, starting_states
from .processes import FAMILIES
from .rows import systematic_resample

_MAX_WIDTH = 64
_MAX_LAYERS = 16
#: The longest run that is accepted, and the most draws of all its chains together.
_LONGEST = Run(n_chains=1000, n_warmup=100_000, n_draws=100_000, n_steps=10_000)
MAX_DRAWS = 10**6
_MIN_ROWS = 256
# Chains that disagree this much at most of the probes give no reliable mean; tuned on
# known densities, whose fits are accurate below it.
_R_HAT_LIMIT = 1.4
# The fraction of trajectories that may diverge; a convention.
_DIVERGENCE_LIMIT = 0.25


class DeepGPMixin:
    """The parameters of the prior and of the sampler."""

    def __init__(
        self,
        *,
        hidden_layers: str | Sequence[int] = "auto",
        prior: str = "matern",
        smoothness: float = 2.5,
        derivative_bound: float = 200.0,
        bounds: Any = None,
        feature_kinds: Any = "auto",
        max_rows: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        n_chains: int | None = None,
        n_steps: int | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ):
        self.hidden_layers = hidden_layers
        self.prior = prior
        self.smoothness = smoothness
        self.derivative_bound = derivative_bound
        self.bounds = bounds
        self.feature_kinds = feature_kinds
        self.max_rows = max_rows
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.n_steps = n_steps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_architecture(
        self, n_features: int, auto: tuple[int, ...]
    ) -> defaults.Architecture:
        if n_features > MAX_FEATURES:
            raise ValueError(
                f"{type(self).__name__} takes at most {MAX_FEATURES} features; got "
                f"{n_features}. Reduce them first, with PCA for instance."
            )
        layers: Any = self.hidden_layers
        if isinstance(layers, str) and layers == "auto":
            layers = auto
        elif not isinstance(layers, tuple | list | np.ndarray):
            raise ValueError(
                'hidden_layers must be "auto" or a tuple of widths, such as (3,) or (); '
                f"got {layers!r}."
            )
        check_count("The number of hidden_layers", len(layers), 0, _MAX_LAYERS)
        name = "Each width in hidden_layers"
        widths = tuple(check_count(name, width, 1, _MAX_WIDTH) for width in layers)
        family = check_option("prior", self.prior, FAMILIES)
        smoothness = check_number("smoothness", self.smoothness, 0.1, 10)
        if family == "integrated-brownian" and smoothness % 1 != 0.5:
            raise ValueError(
                "Brownian motion integrated N times has smoothness N + 0.5; got "
                f'{smoothness}. Use 0.5, 1.5, 2.5..., or prior="riemann-liouville".'
            )
        bound = check_number("derivative_bound", self.derivative_bound, 1e-3)
        return defaults.Architecture(widths, family, smoothness, bound)

    def _check_max_rows(self) -> int | None:
        if self.max_rows is None:
            return None
        return check_count("max_rows", self.max_rows, _MIN_ROWS)

    def _check_run(self, default: Run) -> Run:
        lengths = {}
        for name, value in vars(default).items():
            given = getattr(self, name)
            limits = 0 if name == "n_warmup" else 1, getattr(_LONGEST, name)
            lengths[name] = check_count(
                name, value if given is None else given, *limits
            )
        run = Run(**lengths)
        check_count("n_chains times n_draws", run.n_chains * run.n_draws, 1, MAX_DRAWS)
        return run

    def _sample_posterior(
        self,
        posterior: Posterior,
        directions: Array,
        default: Run,
        rng: np.random.Generator,
    ) -> Chains:
        run = self._check_run(default)
        return sample_posterior(
            posterior,
            starting_states(posterior.network, directions, run.n_chains, rng),
            run,
            rng,
            group_size=default.n_chains,
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
        )


def thin(chains: Chains, limit: int) -> Array:
    """At most ``limit`` states, evenly spread over the chains and their draws."""
    states = chains.draws.reshape(-1, chains.draws.shape[2])
    return states[systematic_resample(np.ones(len(states)), min(limit, len(states)))]


def sampling_trouble(diagnostics: dict[str, Any]) -> str | None:
    """Why the chains should not be trusted, with advice, or None."""
    if diagnostics["r_hat_median"] > _R_HAT_LIMIT:
        cause = f"The chains disagree (median R-hat {diagnostics['r_hat_median']:.2f})"
    elif diagnostics["divergences"] > _DIVERGENCE_LIMIT * diagnostics["n_draws"]:
        cause = f"{diagnostics['divergences']} trajectories diverged"
    else:
        return None
    return (
        f"{cause}, so the estimate is an average of unconverged chains. Raise n_warmup, "
        "n_draws or n_steps, or use hidden_layers=(), which mixes more easily."
    )


def unused_rows(used: float, total: float) -> str | None:
    """Say that rows were left out, with advice, or None."""
    if used > total * (1 - 1e-6):  # counts are in single precision
        return None
    return (
        f"Only {used:.0f} of the {total:.0f} rows are used. Raise max_rows to use more; "
        "the time of a fit grows with it."
    )


def untrusted(*troubles: str | None) -> list[Warning]:
    """The one warning of a fit, if it has any trouble."""
    message = " ".join(filter(None, troubles))
    return [ConvergenceWarning(message)] if message else []
