"""A runner for `work` that makes each call once, since several views ask for the same."""

from collections.abc import Hashable, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import numpy as np

from ..learners.base import Learner
from ..progress import track
from ..tasks import Task


class Remembered:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        for job in track(jobs):
            if _key(job) not in self._results:
                self.keep(job, job())
        return [self._results[_key(job)] for job in jobs]

    def keep(self, job: partial[Any], result: Any) -> None:
        self._results[_key(job)] = result


def _key(value: Any) -> Any:
    if isinstance(value, partial):
        return value.func, _key(value.args), _key([*value.keywords.items()])
    if isinstance(value, Learner | Task):
        return value.key
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if is_dataclass(value):
        return _key([*vars(value).values()])
    return tuple(map(_key, value)) if isinstance(value, list | tuple) else value
