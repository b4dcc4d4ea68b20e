"""A key for the content of a job or a setting."""

import dataclasses
import datetime
import functools
import hashlib
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from .learners.base import Learner
from .tasks import Task

_PLAIN = (str, int, float, type(None), range, slice, PurePath, datetime.date, np.generic)
_SEQUENCES = (list, tuple)


def fingerprint(value: Any) -> bytes:
    """Equal for equal content. Arrays are hashed whole, never by a sample."""
    parts: list[Any]
    if isinstance(value, _PLAIN):  # the commonest kinds first: a page's run takes thousands
        parts = [repr(value).encode()]
    elif isinstance(value, bytes):
        parts = [value]
    elif isinstance(value, _SEQUENCES) and {*map(type, value)} <= {int, float}:
        parts = [repr(value).encode()]
    elif isinstance(value, _SEQUENCES):
        parts = [fingerprint(item) for item in value]
    elif isinstance(value, Learner | Task):
        parts = [value.key.encode()]
    elif isinstance(value, functools.partial):
        parts = [fingerprint((value.func, value.args, value.keywords))]
    elif isinstance(value, np.ndarray):
        content = fingerprint(value.tolist()) if value.dtype == object else value.tobytes()
        parts = [f"{value.dtype}{value.shape}".encode(), content]
    elif isinstance(value, Tensor):
        parts = [fingerprint(value.detach().numpy())]
    elif isinstance(value, pd.DataFrame):
        parts = [fingerprint(value.index.to_numpy()), *map(fingerprint, value.items())]
    elif isinstance(value, pd.Series):
        parts = [fingerprint((value.name, value.index.to_numpy(), value.to_numpy()))]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [fingerprint(getattr(value, field.name)) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = [fingerprint(item) for item in value.items()]
    elif (
        callable(value)
        and "<" not in getattr(value, "__qualname__", "<")
        and not hasattr(value, "__self__")
    ):
        file = getattr(getattr(value, "__code__", None), "co_filename", "")  # pages are `__main__`
        parts = [f"{value.__module__} {file} {value.__qualname__}".encode()]
    else:
        raise TypeError(
            f"{type(value).__name__} has no fingerprint. Pass plain data or a top-level function."
        )
    checksum = hashlib.sha256(type(value).__qualname__.encode())
    for part in parts:
        checksum.update(part)
    return checksum.digest()
