"""What the views of several learners on one prompt share: the rows, each fit and each J."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from .. import work
from ..diagnostics import basic
from ..diagnostics.budget import exact_rows, plan
from ..diagnostics.summary import Summary, summarise
from ..errors import InputError
from ..inputs import Array, Indices, as_noise
from ..learners.base import Learner
from ..settings import require
from ..subsample import subsample
from ..tasks import Prompt
from .rows import Rows, named_rows
from .setting import Setting

LONGEST_WHOLE, SUBSAMPLE = 512, 256  # rows

# `sigma` is the noise of a user's rows, by default an estimate. `effort` scales the refits.
SUMMARY_OPTIONS = {"sigma": None, "effort": 1.0, "max_rows": None}


def noise_of(setting: Setting) -> float | None:
    if setting.given is None:
        return setting.prompt.noise
    return None if setting["sigma"] is None else as_noise(setting["sigma"])


def each(jobs: Mapping[str, partial[Any]]) -> tuple[dict[str, Any], list[str]]:
    """The results by name, and a note for each learner that refuses. Not all may refuse."""
    try:
        return dict(zip(jobs, work.run_all(jobs.values()), strict=True)), []
    except InputError:
        if len(jobs) == 1:
            raise
    found, notes = {}, []
    for name, job in jobs.items():
        try:
            found[name] = work.run_all([job])[0]
        except InputError as error:
            notes.append(f"{name} is left out. {error}")
    require(found, notes[0] if notes else "")
    return found, notes


def summaries(setting: Setting) -> tuple[dict[str, Summary], list[str]]:
    x, y, noise = setting.prompt.x, setting.prompt.y, noise_of(setting)
    options = setting["max_rows"], setting["effort"], getattr(setting.given, "encoding", None)
    learners = setting.with_reference.items()
    return each({name: partial(summarise, one, x, y, noise, *options) for name, one in learners})


def thinned(setting: Setting, most: int | None = None) -> Setting:
    """On rows few enough that every learner's J can be found whole."""
    p, learners = setting.prompt, setting.with_reference.values()
    n, d = p.x.shape
    plans = [plan(learner, n, learner.traits.binary, d=d) for learner in learners]
    if n <= (most or LONGEST_WHOLE) and all(one.exact and one.rows == n for one in plans):
        return setting
    limits = [*(exact_rows(learner, n, d) for learner in learners), *(one.rows for one in plans)]
    return on_rows(setting, subsample(p.x, min(SUBSAMPLE, *limits)))


def on_rows(setting: Setting, rows: Indices) -> Setting:
    p = rows_of(setting)
    few = replace(p, x=p.x[rows], y=p.y[rows], f=p.f[rows], lines=p.lines[rows])
    return replace(setting, n=len(rows), given=few, given_reference=setting.reference)


def rows_of(setting: Setting) -> Rows:
    p = setting.prompt
    return p if isinstance(p, Rows) else named_rows(p.x, p.y, None, None)


def jacobian_job(learner: Learner, prompt: Prompt) -> partial[Array]:
    return partial(basic.jacobian, learner, prompt.x, prompt.y, None)


def jacobians(setting: Setting) -> tuple[dict[str, Array], list[str]]:
    prompt, learners = thinned(setting).prompt, setting.with_reference.items()
    return each({name: jacobian_job(learner, prompt) for name, learner in learners})


def from_jacobians(
    function: Callable[..., Any], setting: Setting, *arguments: Any
) -> tuple[dict[str, Any], list[str]]:
    """`function(learner, x, y, J, *arguments)` for each learner."""
    p, (matrices, notes) = thinned(setting).prompt, jacobians(setting)
    learners = setting.with_reference
    found, more = each(
        {k: partial(function, learners[k], p.x, p.y, J, *arguments) for k, J in matrices.items()}
    )
    return found, notes + more


def stacked(columns: Mapping[str, Any], notes: list[str]) -> pd.DataFrame:
    """One frame from each learner's columns."""
    frames = [pd.DataFrame({"learner": name, **own}) for name, own in columns.items()]
    data = pd.concat(frames, ignore_index=True)
    data.attrs["notes"] = notes
    return data


def about_subsample(setting: Setting) -> str:
    rows = thinned(setting).n
    return f" These are refits to {rows:,} rows, spread evenly over x." if rows < setting.n else ""
