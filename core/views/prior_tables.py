"""An implied prior beside its task's prior, as tables to draw.

Each has the columns `implied` and `task`. With several columns of x, a function is followed along
one of them while the others stay at their centres.
"""

import numpy as np
import pandas as pd
from scipy import linalg

from ..diagnostics.bayes.implied import ImpliedPrior
from ..diagnostics.bayes.prior import Prior
from ..diagnostics.bayes.processes import Scaled
from ..inputs import Array
from ..tasks import Task

POINTS, CELLS = 101, 48  # along a curve, and along a side of a covariance matrix
SHOWN = 5  # draws, or eigenfunctions
DRAWN = 100  # functions, among which each seed picks those that are shown
TIED = 0.85  # an eigenvalue above this share of a larger one counts as equal to it
SHARED = 0.9  # from this overlap on, two sets of eigenfunctions span much the same space


def line_along(task: Task, column: int = 0, points: int = POINTS) -> Array:
    """Inputs (points, d) that cross the range of one column."""
    centre, scale = task.x_units
    x = np.tile(centre, (points, 1))
    x[:, column] += (np.linspace(*task.x_range, points) - centre[0]) * scale[column] / scale[0]
    return x


def draws(found: ImpliedPrior) -> pd.DataFrame:
    """Functions from each prior. Two Gaussian priors share their random numbers."""
    x = line_along(found.task)
    places = {"draw": np.repeat(np.arange(DRAWN), len(x)), "x": np.tile(x[:, 0], DRAWN)}
    values = {name: prior.sample(x, DRAWN).ravel() for name, prior in _pair(found).items()}
    return pd.DataFrame(places | values)


def covariances(found: ImpliedPrior) -> pd.DataFrame:
    """Cov(f(a), f(b)). With several columns, a and b are each one step along a column."""
    task = found.task
    if task.d == 1:
        x = line_along(task, points=CELLS)
        labels = x[:, 0]
    else:
        x, labels = task.x_units[0] + np.diag(task.x_units[1]), np.arange(1.0, task.d + 1)
    places = {"a": np.repeat(labels, len(x)), "b": np.tile(labels, len(x))}
    return pd.DataFrame(places | {k: p.covariance(x).ravel() for k, p in _pair(found).items()})


def eigenvalues(found: ImpliedPrior) -> pd.DataFrame:
    """Those of K/σ², to a little past the rank of the task's prior."""
    count = min(max(10, found.truth.rank + 3), 40, len(found.eigenvalues))
    values = {name: prior.eigenvalues[:count] for name, prior in _pair(found).items()}
    return pd.DataFrame({"index": np.arange(count) + 1} | values)


def eigenfunctions(found: ImpliedPrior) -> pd.DataFrame:
    """The leading ones, each along the column on which the task's varies most.

    Equal eigenvalues leave their eigenfunctions free to rotate, so the task's are put in order of
    polynomial degree. If `rotated(found)`, the implied ones are turned within their own span to lie
    nearest to those. Otherwise only their signs are chosen.
    """
    groups = _ties(found.truth)
    count = groups[-1].stop
    ours, theirs = found.directions(count), found.truth.directions(count)
    standard = (found.nodes - found.nodes.mean(0)) / found.task.x_units[1]
    simplest = standard ** np.arange(count) if found.task.d == 1 else standard
    by_degree = linalg.block_diag(*(linalg.qr(theirs[:, g].T @ simplest)[0] for g in groups))
    theirs = theirs @ by_degree
    signs = np.where(theirs[np.argmax(standard.sum(1))] < 0, -1, 1)
    by_degree, theirs = by_degree * signs, theirs * signs
    if rotated(found):
        nearest = linalg.orthogonal_procrustes(ours, theirs)[0]
    else:
        nearest = np.diag(np.where(np.sum(ours * theirs, 0) < 0, -1.0, 1.0))
    tables = []
    for index in range(min(count, SHOWN)):
        column = int(np.abs(theirs[:, index] @ standard).argmax())
        x = line_along(found.task, column)
        table = {"eigenfunction": index + 1, "column": column + 1, "x": x[:, column]}
        table["implied"] = nearest[:, index] @ found.eigenfunctions(x, count)
        table["task"] = by_degree[:, index] @ found.truth.eigenfunctions(x, count)
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def rotated(found: ImpliedPrior) -> bool:
    return found.overlap_of(_ties(found.truth)[-1].stop) >= SHARED


def _pair(found: ImpliedPrior) -> dict[str, Prior]:
    """A prior whose scale is not identified takes the task's."""
    if found.bounded or not found.truth.signal_to_noise:
        return {"implied": found, "task": found.truth}
    factor = found.truth.signal_to_noise / found.signal_to_noise
    scaled = Prior(Scaled(found.process, factor), found.truth.noise, found.nodes)
    return {"implied": scaled, "task": found.truth}


def _ties(prior: Prior) -> list[slice]:
    """Runs of equal eigenvalues, which cover the leading ones."""
    groups, start = [], 0
    while start < min(SHOWN, max(prior.rank, 1)):
        stop = max(start + 1, int(np.sum(prior.eigenvalues > TIED * prior.eigenvalues[start])))
        groups.append(slice(start, stop))
        start = stop
    return groups
