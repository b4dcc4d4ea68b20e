"""Choose a classical smoother's setting by GCV, by SURE, or to reach a given df."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...catalog import named
from ...inputs import Array
from ...progress import track
from ...settings import parse_spec, require, unknown
from .base import Classical
from .search import Criterion, Path, best_setting, gcv, size_of

# family: how many of its smoothing settings are chosen, unless some are marked "gcv"
TUNABLE = {
    "ridge": 1,
    "lasso": 1,
    "logistic": 1,
    "polynomial": 1,
    "knn": 1,
    "nadaraya-watson": 1,
    "local-linear": 1,
    "spline": 1,
    "gp": 2,
    "gradient-descent": 1,
    "newton": 1,
}


def by_criterion(family: str, x: Array, y: Array, noise: float | None) -> Classical:
    """The family's member with the least SURE at this noise, or without one the least GCV."""
    learner, names = open_settings(family)
    learner.require_shape(*x.shape)
    chosen = best_setting(learner, names, x, y, gcv(y) if noise is None else _sure(y, noise))[0]
    chosen.smoother(x, y, x[:1])  # where no setting can fit, this says why
    return chosen


def open_settings(family: str) -> tuple[Classical, tuple[str, ...]]:
    """The learner, and the settings to choose. Those written, as in gp:noise=2, stay."""
    name, written = parse_spec(family)
    require(name != "ols", "ols has no smoothing setting to choose. Try ridge or polynomial.")
    if name not in TUNABLE:
        raise unknown("family of smoothers", name, TUNABLE)
    learner = cast(Classical, named(name, **written))
    unwritten = [setting for setting in learner.tunable if setting not in written]
    names = learner.undecided or tuple(unwritten[: TUNABLE[name]])
    require(names, f"{family} leaves nothing to choose. Leave out its {learner.tunable[0]}.")
    return learner, names


def _sure(y: Array, noise: float) -> Criterion:
    """RSS + 2σ²·df, which is n·SURE up to a constant."""
    variance = min(noise / size_of(y), 1e100) ** 2

    def criterion(path: Path) -> Callable[[Any], float]:
        rss_and_df = path.rss_and_df(y)
        return lambda position: float(np.dot(rss_and_df(position), (1, 2 * variance)))

    return criterion


def with_df(family: str, x: Array, y: Array, target: float) -> Classical:
    """Exactly where df is continuous in the setting, and else as nearly as its steps allow."""
    from scipy.optimize import brentq

    learner, (name, *_) = open_settings(family)
    learner.require_shape(*x.shape)
    require(len(learner.undecided) < 2, "A df fixes one setting. Give the other a value.")
    path = learner.path(name, x, y)
    rss_and_df = path.rss_and_df(y)
    grid = path.grid
    dfs = np.array([rss_and_df(position)[1] for position in track(grid.tolist())])
    # The ends of a path only approach the limits, such as 2 for a spline.
    slack = 0.5 if path.whole else 0.01 * max(target, 0.1)
    require(
        dfs.min() - slack <= target <= dfs.max() + slack,
        f"On these x, the {name} of {learner.name} gives a df from {dfs.min():.3g} to "
        f"{dfs.max():.3g}, so it cannot reach {target:.4g}. Choose another family or df.",
    )
    if name == "df":
        return learner.having(df=min(max(target, 2.0), float(len(np.unique(x)))))
    position = grid[np.abs(dfs - target).round(9).argmin()].item()
    crossings = np.flatnonzero((dfs[:-1] - target) * (dfs[1:] - target) < 0)
    if len(crossings) and not path.whole:
        ends = grid[crossings[0] :][:2]
        position = brentq(lambda at: rss_and_df(at)[1] - target, *ends, xtol=1e-12)
    return learner.having(**{name: path.setting(position)})
