"""smootherlab: what kind of statistician is a transformer?

The names in `__all__` are the public API, kept in every later release. Submodules are not.
They load on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api.constructions import construction_study, unroll
    from .api.jacobians import degrees_of_freedom, df_curve, jacobian, predict, sure, sure_study
    from .api.learners import describe, load, rescaled, sample, save
    from .api.mechanism import attention, probe, pushed, readouts, without_heads
    from .api.outside import check
    from .api.smoothers import match, tune
    from .api.studies import evaluate, linearity, pool_study, training_log
    from .api.tables import read_table
    from .api.toolkit import covariance_df, estimate_noise, inspect, leave_one_out, trace_estimate

# module of `api`: its public names
_API = {
    "learners": ("describe", "load", "rescaled", "sample", "save"),
    "jacobians": ("degrees_of_freedom", "df_curve", "jacobian", "predict", "sure", "sure_study"),
    "studies": ("evaluate", "linearity", "pool_study", "training_log"),
    "smoothers": ("match", "tune"),
    "toolkit": ("covariance_df", "estimate_noise", "inspect", "leave_one_out", "trace_estimate"),
    "outside": ("check",),
    "tables": ("read_table",),
    "constructions": ("construction_study", "unroll"),
    "mechanism": ("attention", "probe", "pushed", "readouts", "without_heads"),
}
_HOME = {name: module for module, names in _API.items() for name in names}

__all__ = ["InputError", *_HOME]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".api.{_HOME[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
