"""Choose a classical smoother's setting by GCV, by SURE, or to reach a given df."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..catalog import named
from ..inputs import Array
from ..learners.base import Learner
from ..learners.classical.base import Classical
from ..learners.classical.search import Criterion, Path, best_setting, gcv, size_of
from ..progress import track
from ..settings import parse_spec, require, unknown
from . import basic
from .sure import NO_SURE_FOR_BINARY

# family: how many of its smoothing settings are chosen, unless some are marked "gcv"
FAMILIES = {
    "ridge": 1,
    "lasso": 1,
    "logistic": 1,
    "polynomial": 1,
    "knn": 1,
    "nadaraya-watson": 1,
    "local-linear": 1,
    "spline": 1,
    "gp": 2,
}
RULES = ("gcv", "sure", "df")


def tune(
    family: str,
    x: Array,
    y: Array,
    by: str = "gcv",
    noise: float | None = None,
    df: float | Learner | None = None,
) -> Classical:
    """The family's member that `by` prefers on this context, with its setting fixed.

    Settings written after the name, as in "gp:length_scale=2", stay as they are.
    """
    if by not in RULES:
        raise unknown("rule", by, RULES)
    require((df is None) == (by != "df"), "by='df' and a value for df go together. Give both.")
    require(noise is None or by == "sure", "Only by='sure' uses noise. Leave it out.")
    learner, names = _open_settings(family)
    learner.require_shape(*x.shape)
    if df is not None:
        require(len(learner.undecided) < 2, "A df fixes one setting. Give the other a value.")
        target = basic.degrees_of_freedom(df, x, y) if isinstance(df, Learner) else df
        return _with_df(learner, names[0], x, y, target)
    if by == "sure":
        from .noise import estimate_noise

        require(not learner.traits.binary, NO_SURE_FOR_BINARY)
        criterion = _sure(y, estimate_noise(x, y) if noise is None else noise)
    else:
        criterion = gcv(y)
    chosen = best_setting(learner, names, x, y, criterion)[0]
    chosen.smoother(x, y, x[:1])  # where no setting can fit, this says why
    return chosen


def _open_settings(family: str) -> tuple[Classical, tuple[str, ...]]:
    """The learner, and which of its settings are to be chosen."""
    name, written = parse_spec(family)
    require(name != "ols", "ols has no smoothing setting to choose. Try ridge or polynomial.")
    if name not in FAMILIES:
        raise unknown("family of smoothers", name, FAMILIES)
    learner = cast(Classical, named(name, **written))
    unwritten = [setting for setting in learner.tunable if setting not in written]
    names = learner.undecided or tuple(unwritten[: FAMILIES[name]])
    require(names, f"{family} leaves nothing to choose. Leave out its {learner.tunable[0]}.")
    return learner, names


def _sure(y: Array, noise: float) -> Criterion:
    """RSS + 2σ²·df, which is n·SURE but for a constant."""
    variance = min(noise / size_of(y), 1e100) ** 2

    def criterion(path: Path) -> Callable[[Any], float]:
        rss_and_df = path.rss_and_df(y)
        return lambda position: float(np.dot(rss_and_df(position), (1, 2 * variance)))

    return criterion


def _with_df(learner: Classical, name: str, x: Array, y: Array, target: float) -> Classical:
    """Exactly where df is continuous in the setting, and else as nearly as its steps allow."""
    from scipy.optimize import brentq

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
