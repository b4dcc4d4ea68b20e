"""smootherlab: what kind of statistician is a transformer?

The names in `__all__` are the public API, kept in every later release. Submodules are not.
They load on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api.jacobians import degrees_of_freedom, df_curve, jacobian, predict, sure, sure_study
    from .api.outside import check
    from .api.smoothers import match, tune
    from .api.studies import evaluate, linearity, pool_study, training_log
    from .api.toolkit import covariance_df, estimate_noise, inspect, leave_one_out, trace_estimate
    from .constructions.api import construction_study, unroll
    from .diagnostics.bayes.api import bayes_tests, implied_prior, intervals, order_averaged
    from .diagnostics.prompts import sample
    from .loading import describe, load, rescaled, save
    from .mechanism.api import attention, probe, pushed, rank_heads, readouts, without_heads
    from .plots.api import figure
    from .tables.api import read_table
    from .tasks.user_prior import prior
    from .ui.explore import explore

# module: its public names
_API = {
    "api.jacobians": "degrees_of_freedom df_curve jacobian predict sure sure_study",
    "api.outside": "check",
    "api.smoothers": "match tune",
    "api.studies": "evaluate linearity pool_study training_log",
    "api.toolkit": "covariance_df estimate_noise inspect leave_one_out trace_estimate",
    "constructions.api": "construction_study unroll",
    "diagnostics.bayes.api": "bayes_tests implied_prior intervals order_averaged",
    "diagnostics.prompts": "sample",
    "loading": "describe load rescaled save",
    "mechanism.api": "attention probe pushed rank_heads readouts without_heads",
    "plots.api": "figure",
    "tables.api": "read_table",
    "tasks.user_prior": "prior",
    "ui.explore": "explore",
}
_HOME = {name: module for module, names in _API.items() for name in names.split()}

__all__ = ["InputError", *_HOME]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
