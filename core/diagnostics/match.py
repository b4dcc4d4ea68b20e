"""Which classical estimator is it? Families ranked by the share of J left unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..formatting import percent
from ..inputs import Array
from ..learners.base import Learner
from ..learners.classical.base import Classical
from ..progress import track
from ..settings import require
from . import basic
from .families import FAMILIES, Family, Nearest, Target, nearest, ranking

POOR = 0.35  # above this share unexplained, a family's name misleads more than it tells
MAX_ROWS = 600  # a search costs n³, so a longer context is thinned to this


@dataclass(frozen=True, eq=False)
class Match:
    """`table` has a row per family, nearest first.

    family, setting   the setting is that of the prompt on which the family's df is the median
    unexplained       ‖J − S‖²/‖J‖² at each prompt's own nearest setting, averaged over prompts
    spread            its standard deviation over the prompts; NaN for one prompt
    df                tr S at that setting, on that prompt
    learner           that setting as text that `load` takes
    """

    label: str  # of the learner that was matched
    table: pd.DataFrame
    shares: pd.DataFrame  # the share unexplained, with a row per prompt and a column per family
    verdict: str
    fits_well: bool
    best: Learner  # the nearest family's nearest member on the first prompt

    def __repr__(self) -> str:
        table = self.table.drop(columns="learner").to_string(index=False, float_format="%.3g")
        return f"{self.label}: {self.verdict}\n{table}"


def match(learner: Learner, prompts: Sequence[tuple[Array, Array]]) -> Match:
    """For each prompt and family, find the setting whose S is nearest to the learner's J.

    A family is ranked only if it applies to every prompt. Prompts on which J = 0 are left out.
    """
    require(len(prompts), "A match needs at least one prompt.")
    found: list[list[Nearest | None]] = []
    for x, y in track(prompts):
        target = _target(learner, x, y)
        if np.abs(target.jacobian).max() > 1e-100:
            found.append([nearest(family, target) for family in track(FAMILIES)])
    require(
        found,
        f"The fit of {learner.label} does not move with the labels here (J = 0), so there is "
        "nothing to match. Try other data, or less smoothing.",
    )
    columns = [[one for one in column if one is not None] for column in zip(*found, strict=True)]
    entries = [pair for pair in zip(FAMILIES, columns, strict=True) if len(pair[1]) == len(found)]
    order = ranking(
        [float(np.mean([one.unexplained for one in members])) for _, members in entries],
        [float(np.mean([one.misfit for one in members])) for _, members in entries],
    )
    entries = [entries[index] for index in order]
    shares = pd.DataFrame({f.name: [one.unexplained for one in members] for f, members in entries})
    typical = [_typical(members) for _, members in entries]
    table = pd.DataFrame(
        {
            "family": list(shares),
            "setting": [_setting(one.learner) for one in typical],
            "unexplained": shares.mean().to_numpy(),
            "spread": shares.std().to_numpy(),
            "df": [one.df for one in typical],
            "learner": [one.learner.label for one in typical],
        }
    )
    verdict = _verdict([family for family, _ in entries], typical, table)
    if max(len(y) for _, y in prompts) > MAX_ROWS:
        verdict += f" (with {MAX_ROWS} of the rows as the context)"
    fits_well, best = bool(table["unexplained"][0] <= POOR), entries[0][1][0].learner
    return Match(learner.label, table, shares, verdict, fits_well, best)


def _target(learner: Learner, x: Array, y: Array) -> Target:
    if len(y) > MAX_ROWS:
        # Golden-ratio steps spread evenly through the file, and fall in with no period in it.
        rows = np.sort(np.argsort(np.arange(len(y)) * (5**0.5 - 1) / 2 % 1)[:MAX_ROWS])
        x, y = x[rows], y[rows]
    return Target(x, y, basic.predict(learner, x, y), basic.jacobian(learner, x, y))


def _typical(members: list[Nearest]) -> Nearest:
    return sorted(members, key=lambda one: one.df)[(len(members) - 1) // 2]


def _setting(member: Classical) -> str:
    """As people read it: "degree 4, penalty 0.01 on [-1, 1]"."""
    settings = vars(member)
    shown = [name for name in member.tunable if settings[name] or name == member.tunable[0]]
    parts = [f"{name.replace('_', ' ')} {settings[name]:.3g}" for name in shown]
    if "intercept" in settings:
        parts.append("intercept" if settings["intercept"] else "no intercept")
    domain = settings.get("domain")
    return ", ".join(parts) + (" on [{:g}, {:g}]".format(*domain) if domain else "")


def _verdict(families: list[Family], typical: list[Nearest], table: pd.DataFrame) -> str:
    phrases = [f.phrase.format(**vars(t.learner)) for f, t in zip(families, typical, strict=True)]
    shares = table["unexplained"].to_numpy()
    if shares[0] > POOR:
        return (
            f"no classical smoother fits well: the nearest, {phrases[0]}, "
            f"leaves {percent(shares[0])} of J unexplained"
        )
    verdict = f"nearest to {phrases[0]}, {percent(shares[0])} of J unexplained"
    close = np.flatnonzero(shares < shares[0] + table["spread"][0])
    simplest = min([0, *close], key=lambda row: FAMILIES.index(families[row]))
    if simplest and shares[simplest] >= 0.001:
        verdict += f"; {phrases[simplest]} is within the spread, at {percent(shares[simplest])}"
    return verdict
