"""The statistician's toolkit: noise, leave-one-out, other routes to df, and the whole report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..diagnostics import basic, traces
from ..diagnostics import noise as noise_level
from ..diagnostics.checks import findings
from ..diagnostics.covariance import CovarianceDf
from ..diagnostics.inspection import Study
from ..diagnostics.inspection import inspect as diagnose
from ..diagnostics.leave_one_out import refits
from ..diagnostics.summary import has_binary_labels
from ..inputs import Array, as_context, as_noise
from ..loading import as_learner
from ..settings import unknown, whole

if TYPE_CHECKING:
    from ..reports.inspection import Report


def leave_one_out(learner: Any, x: Any, y: Any) -> Array:
    """The prediction at each row from a real refit to the other n − 1, with the same settings."""
    return refits(as_learner(learner), *as_context(x, y))


def estimate_noise(x: Any, y: Any) -> float:
    """The noise's standard deviation, from the data alone. x may have ties and several columns."""
    return noise_level.estimate_noise(*as_context(x, y))


def trace_estimate(
    learner: Any, x: Any, y: Any, products: int = 32, method: str = "xtrace", seed: int = 0
) -> traces.Estimate:
    """tr J from a few products with J, as `.value` and `.standard_error`.

    `method` is "hutchinson", or "xtrace", which is far more precise where J is nearly of low rank.
    """
    model, (inputs, labels) = as_learner(learner), as_context(x, y)
    if not isinstance(method, str) or method not in traces.METHODS:
        raise unknown("method", method, traces.METHODS)
    return traces.METHODS[method](
        traces.backward_products(model, inputs, labels),
        len(labels),
        whole(products, "products", least=4),
        np.random.default_rng([whole(seed, "seed", least=0), 2]),
    )


def covariance_df(
    learner: Any, x: Any, y: Any, noise: float | None = None, draws: int = 200, seed: int = 0
) -> CovarianceDf:
    """Σ Cov(ŷᵢ, yᵢ)/σ² over labels redrawn around the fit, as `.value` and `.standard_error`.

    `.trace` is tr J, and `.hidden` the gap that jumps open. `noise` defaults to an estimate.
    """
    model, (inputs, labels) = as_learner(learner), as_context(x, y)
    count, seed = whole(draws, "draws", least=3), whole(seed, "seed", least=0)
    level = np.nan if noise is None else as_noise(noise)
    if noise is None and not has_binary_labels(model, labels):
        level = noise_level.estimate_noise(inputs, labels)
    fitted, jacobian = basic.predict(model, inputs, labels), basic.jacobian(model, inputs, labels)
    costly = bool(findings(model, inputs, labels, with_covariance=False))
    return Study(model, inputs, labels, fitted, jacobian, level, costly, seed).covariance_df(count)


def inspect(learner: Any, x: Any, y: Any, noise: float | None = None, seed: int = 0) -> "Report":
    """Every diagnostic, as a report that a notebook displays and `print` lays out as tables.

    `noise` defaults to an estimate. The learner is taken as given: for real data, pass
    `rescaled(learner)`. A long table gets an estimate or a subsample, and `.notes` say so.
    """
    from ..reports.inspection import Report  # which imports Plotly

    model, (inputs, labels) = as_learner(learner), as_context(x, y)
    level = None if noise is None else as_noise(noise)
    found = diagnose(model, inputs, labels, level, whole(seed, "seed", least=0))
    return Report(**vars(found), x_names=_names(x, "x"), y_name=_names(y, "y")[0])


def _names(values: Any, otherwise: str) -> tuple[str, ...]:
    """Of a data frame's columns, or of a series."""
    names = getattr(values, "columns", [getattr(values, "name", None)])
    return tuple(otherwise if name is None else str(name) for name in names)
