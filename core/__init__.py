"""smootherlab: what kind of statistician is a transformer?

The names in `__all__` are the public API, kept in every later release. Submodules are not.
They load on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .constructions.guarantees import construction_study
    from .constructions.unrolled import unroll
    from .diagnostics.api import degrees_of_freedom, df_curve, evaluate, jacobian, predict, tune
    from .diagnostics.bayes.api import bayes_tests, implied_prior, intervals, order_averaged
    from .diagnostics.checks import check
    from .diagnostics.covariance import covariance_df
    from .diagnostics.leave_one_out import leave_one_out
    from .diagnostics.linearity import linearity
    from .diagnostics.match import match
    from .diagnostics.noise import estimate_noise
    from .diagnostics.prompts import sample
    from .diagnostics.spectral_filter import spectral_filter
    from .diagnostics.stress import influence
    from .diagnostics.sure import sure, sure_study
    from .diagnostics.traces import trace_estimate
    from .loading import describe, load, rescaled, save
    from .mechanism.ablation import rank_heads
    from .mechanism.attention import attention
    from .mechanism.interventions import pushed, without_heads
    from .mechanism.probes import probe
    from .mechanism.readouts import readouts
    from .regressor import Regressor
    from .reports.report import inspect
    from .tables.api import read_table
    from .tasks.user_prior import prior
    from .training.history import training_log
    from .training.sweep import pool_study
    from .ui.explore import explore
    from .views.api import figure, figure_data
    from .views.risk_curve import risk_curve

# module: its public names
_API = {
    "constructions.guarantees": "construction_study",
    "constructions.unrolled": "unroll",
    "diagnostics.api": "degrees_of_freedom df_curve evaluate jacobian predict tune",
    "diagnostics.bayes.api": "bayes_tests implied_prior intervals order_averaged",
    "diagnostics.checks": "check",
    "diagnostics.covariance": "covariance_df",
    "diagnostics.leave_one_out": "leave_one_out",
    "diagnostics.linearity": "linearity",
    "diagnostics.match": "match",
    "diagnostics.noise": "estimate_noise",
    "diagnostics.prompts": "sample",
    "diagnostics.spectral_filter": "spectral_filter",
    "diagnostics.stress": "influence",
    "diagnostics.sure": "sure sure_study",
    "diagnostics.traces": "trace_estimate",
    "loading": "describe load rescaled save",
    "mechanism.ablation": "rank_heads",
    "mechanism.attention": "attention",
    "mechanism.interventions": "pushed without_heads",
    "mechanism.probes": "probe",
    "mechanism.readouts": "readouts",
    "views.api": "figure figure_data",
    "views.risk_curve": "risk_curve",
    "regressor": "Regressor",
    "reports.report": "inspect",
    "tables.api": "read_table",
    "tasks.user_prior": "prior",
    "training.history": "training_log",
    "training.sweep": "pool_study",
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
