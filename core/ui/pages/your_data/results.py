"""The data behind the page's figures. Visitors get this source as the figures' code.

`data` is a frame of numbers, indexed by line in the file, with y last. `band` holds the
arguments of `sl.intervals`, or is None for a fit without intervals.
"""

from typing import Any

import numpy as np
import pandas as pd

import smootherlab as sl

from ....diagnostics.summary import Summary, summarise
from ....inputs import Array
from ....learners.base import Learner
from ....loading import as_learner
from ....subsample import subsample

Band = dict[str, Any] | None

FOLDS = 5


def context(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` rows, with dates as days since 1970."""
    data = table.copy()
    for name in table.select_dtypes("datetime"):
        data[name] = (table[name] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return data.iloc[subsample(data.to_numpy()[:, :-1], most)]


def split(data: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    return data.iloc[:, :-1], data.to_numpy()[:, -1]


def stacked(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, names=["learner"]).reset_index(level=0).reset_index(drop=True)


def predictions(learner: Learner, data: pd.DataFrame, at: Array, band: Band = None) -> pd.DataFrame:
    x, y = split(data)
    if band is None:
        return pd.DataFrame({"fit": sl.predict(learner, x, y, at)})
    found: pd.DataFrame = sl.intervals(learner, x, y, at, **band)
    return found


def effects(learner: Learner, data: pd.DataFrame, band: Band = None) -> pd.DataFrame:
    """The fit along each column of x, with the other columns at their medians."""
    x = data.to_numpy()[:, :-1]
    points = 21 if x.shape[1] > 1 else 201 if len(x) < 200 else 801
    grids = [np.linspace(column.min(), column.max(), points) for column in x.T]
    if x.shape[1] > 1:  # a column of a few levels is shown at those
        levels = [np.unique(column) for column in x.T]
        grids = [min(pair, key=len) for pair in zip(levels, grids, strict=True)]
    column = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    at = np.tile(np.quantile(x, 0.5, axis=0, method="lower"), (len(column), 1))
    at[np.arange(len(at)), column] = along = np.concatenate(grids)
    if band is not None and band["of"] == "function":  # each point costs two refits
        table, some = predictions(learner, data, at), np.arange(0, len(at), len(at) // 20)
        bounds = predictions(learner, data, at[some], band).set_index(some)
        table[["lower", "upper"]], table.attrs = bounds[["lower", "upper"]], bounds.attrs
    else:
        table = predictions(learner, data, at, band)
    table.insert(0, "column", data.columns[column])
    table.insert(1, "x", along)
    return table


def residuals(learner: Learner, data: pd.DataFrame) -> Array:
    x, y = split(data)
    found: Array = y - sl.predict(learner, x, y)
    return found


def held_out(learner: Learner, data: pd.DataFrame, band: Band = None) -> pd.DataFrame:
    """Each row's prediction from a fit to the other folds."""
    x, y = split(data)
    folds = np.random.default_rng(0).permutation(len(y)) % FOLDS
    parts = [
        predictions(learner, data[folds != k], x[folds == k].to_numpy(), band).assign(
            line=data.index[folds == k], y=y[folds == k]
        )
        for k in np.unique(folds)
    ]
    return pd.concat(parts).sort_values("line", ignore_index=True)


def calibration(held: pd.DataFrame) -> pd.DataFrame:
    """In groups of rows with like probabilities: their mean, and the share of ones."""
    count = min(10, max(3, len(held) // 20))
    chance = held["fit"].clip(0, 1)
    edges = np.unique(np.quantile(chance, np.arange(1, count) / count))
    groups = held.assign(fit=chance).groupby(np.searchsorted(edges, chance))
    table = groups.agg(predicted=("fit", "mean"), observed=("y", "mean"), rows=("y", "size"))
    share = (table["observed"] * table["rows"] + 0.5) / (table["rows"] + 1)  # never 0 or 1
    return table.assign(se=np.sqrt(share * (1 - share) / table["rows"]))


def influence(learner: Learner, data: pd.DataFrame, row: list[float], most: int) -> pd.DataFrame:
    """The rows whose labels move the prediction at x = `row` most: one row of J."""
    x, y = split(data)
    weights = sl.jacobian(learner, x, y, [row])[0]
    largest = np.argsort(-np.abs(weights), kind="stable")[:most]
    return pd.DataFrame({"line": data.index[largest], "weight": weights[largest]})


def summary(learner: Learner, data: pd.DataFrame, noise: float | None) -> Summary:
    """The summary of `sl.inspect`, with few refits."""
    x, y = split(data)
    return summarise(as_learner(learner, x), x.to_numpy(), y, noise, effort=0.1)


def leverages(report: Summary, data: pd.DataFrame) -> pd.DataFrame:
    """Along x if it has one column, else along the fit."""
    return pd.DataFrame(
        {
            "line": data.index[report.used],
            "along": report.x[:, 0] if report.x.shape[1] == 1 else report.fitted,
            "leverage": report.leverage,
            "residual": report.y - report.loo_shortcut,
        }
    )


def kernel(learner: Learner, data: pd.DataFrame) -> Array:
    found: Array = sl.jacobian(learner, *split(data))
    return found


def kernel_of(report: Summary) -> Array | None:
    return report.jacobian


def entries(kernels: dict[str, Array], data: pd.DataFrame) -> pd.DataFrame:
    """A row for each entry of J, with its query and its label named by their lines."""
    query, label = np.meshgrid(data.index, data.index, indexing="ij")
    columns = {name: jacobian.ravel() for name, jacobian in kernels.items()}
    return pd.DataFrame({"query": query.ravel(), "label": label.ravel()} | columns)
