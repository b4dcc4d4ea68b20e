"""Which classical estimator is it? Families ranked by the share of J left unexplained."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..errors import InputError
from ..formatting import cell, number, percent, short_label
from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Reorders
from ..loading import as_learner
from ..progress import track
from ..settings import checked, require, whole
from ..subsample import subsample
from . import arguments, basic
from .bayes.parts import implied_rule
from .budget import exact_rows
from .families import FAMILIES, Family, Nearest, Target, measured, nearest, ranking
from .prompts import reference_for, samples

POOR = 0.35  # above this share unexplained, a family's name misleads more than it tells
MAX_ROWS = 600  # a search costs n³, so a longer context is thinned to this
# A richer family is named only if it removes a third of what a simpler one leaves, or 3% of J.
CLEARLY_NEARER, ENOUGH_OF_J = 1 / 3, 0.03
REFERENCE, IMPLIED = "reference", "implied prior"

Seen = Sequence[tuple[Array, Array, Array]]  # x, y and J of each prompt


@dataclass(frozen=True, eq=False)
class Match:
    """`table` has a row per family: the one that the verdict names, then the rest, nearest first.

    family, setting   the setting is that of the prompt on which the family's df is the median
    unexplained       ‖J − S‖²/‖J‖² at each prompt's own nearest setting, averaged over prompts
    spread            its standard deviation over the prompts; NaN for one prompt
    df                tr S at that setting, on that prompt
    learner           that setting as text that `load` takes; empty if no text gives it

    The rows "reference" and "implied prior" are fixed learners, with no setting to choose.
    """

    label: str  # of the learner that was matched
    table: pd.DataFrame
    shares: pd.DataFrame  # the share unexplained, with a row per prompt and a column per family
    answer: str
    caveats: tuple[str, ...]
    fits_well: bool
    best: Learner  # the first family's nearest member on the first prompt

    @property
    def verdict(self) -> str:
        return "; ".join([self.answer, *self.caveats])

    def __repr__(self) -> str:
        table = self.readable().to_string(index=False)
        return f"{self.label}: {self.verdict}\n{table}"

    def readable(self) -> pd.DataFrame:
        """The table as text, for people."""
        shown = self.table.drop(columns="setting").dropna(axis="columns", how="all")
        formats = {"unexplained": percent, "spread": percent, "df": number}
        return shown.assign(**{k: shown[k].map(form) for k, form in formats.items() if k in shown})


@dataclass(frozen=True)
class _Row:
    name: str
    members: list[Nearest]  # one for each prompt
    family: Family | None = None  # None for a fixed learner

    @property
    def share(self) -> float:
        return float(np.mean([one.unexplained for one in self.members]))

    @property
    def misfit(self) -> float:
        return float(np.mean([one.misfit for one in self.members]))

    @property
    def typical(self) -> Nearest:
        return sorted(self.members, key=lambda one: one.df)[(len(self.members) - 1) // 2]

    @property
    def complexity(self) -> float:
        return np.inf if self.family is None else self.family.complexity

    @property
    def phrase(self) -> str:
        return self.name if self.family is None else self.family.described(self.typical.learner)

    @property
    def text(self) -> str:
        """What `load` takes. No text gives an implied prior or a rescaled learner."""
        learner = self.typical.learner
        rescaled = learner.capability(Reorders) is not None
        return "" if self.name == IMPLIED or rescaled else learner.label

    @property
    def setting(self) -> str:
        """As people read it: "degree 4, penalty 0.01 on [-1, 1]"."""
        if self.family is None:
            return (
                "its Bayes rule"
                if self.name == IMPLIED
                else short_label(self.typical.learner.label)
            )
        settings, tunable = vars(self.typical.learner), self.family.variants[0].tunable
        shown = [name for name in tunable if settings[name] or name == tunable[0]]
        parts = [f"{name.replace('_', ' ')} {cell(settings[name], 3)}" for name in shown]
        if "intercept" in settings:
            parts.append("intercept" if settings["intercept"] else "no intercept")
        domain = settings.get("domain")
        return ", ".join(parts) + (" on [{}, {}]".format(*map(number, domain)) if domain else "")


def match(
    learner: Any,
    x: Any = None,
    y: Any = None,
    problems: int = 8,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: Any = None,
    reference: Any = None,
    implied: bool = True,
) -> Match:
    """Rank the classical families by the share of the learner's J that they leave unexplained.

    On (x, y) if given. Otherwise on `problems` prompts of n rows (64, or the trained length if
    that is less) from `task`, or else from the learner's own. The table also has rows for
    `reference`, by default the task's, and for a trained model's implied prior, which takes
    seconds to find and which `implied=False` leaves out.
    The result has `.verdict`, `.table`, `.fits_well`, and `.best`, which is a learner.
    """
    if x is not None or y is not None:
        require(
            n is None and noise is None and task is None,
            "n, noise and task describe prompts to draw. Leave them out when you give x and y.",
        )
        model, inputs, labels = arguments.context(learner, x, y)
        prompts, usual = [(inputs, labels)], model.traits.reference
    else:
        model, prior, rows, level = arguments.study(learner, task, n, noise)
        drawn = samples(prior, whole(problems, "problems"), rows, level, arguments.seed(seed))
        prompts, usual = [(p.x, p.y) for p in drawn], reference_for(model, prior, level)
    reference = usual if reference is None else as_learner(reference)
    return matched(model, prompts, reference, checked(implied, bool, "implied"))


def matched(
    learner: Learner,
    prompts: Sequence[tuple[Array, Array]],
    reference: Learner | None,
    implied: bool,
) -> Match:
    """A page draws the families while the implied prior, which is slow, is on its way."""
    n, d = prompts[0][0].shape
    most = min(MAX_ROWS, exact_rows(learner, n, d))
    kept = [(x[rows], y[rows]) for x, y in prompts for rows in [subsample(x, most)]]
    jacobians = work.run_all(partial(basic.jacobian, learner, x, y, None) for x, y in kept)
    seen = [(*p, J) for p, J in zip(kept, jacobians, strict=True) if np.abs(J).max() > 1e-100]
    require(
        seen,
        f"The fit of {learner.label} does not move with the labels here (J = 0), so there is "
        "nothing to match. Try other data, or less smoothing.",
    )
    jobs: list[partial[Any]] = [partial(_ranked, learner, seen)]
    jobs += [partial(_fixed_row, REFERENCE, learner, reference, seen)]
    jobs += [partial(_implied_row, learner, seen)] if implied else []
    found, *others = work.run_pieces(jobs)
    for row in filter(None, others):
        found = _beside(found, row)
    thinning = [f"{most} of the rows are the context"] if most < n else []
    return replace(found, caveats=(*found.caveats, *thinning))


def _targets(learner: Learner, seen: Seen) -> list[Target]:
    return [Target(x, y, basic.predict(learner, x, y), jacobian) for x, y, jacobian in seen]


def _fixed_row(name: str, learner: Learner, rule: Learner | None, seen: Seen) -> _Row | None:
    if rule is not None and rule.key != learner.key:
        with suppress(InputError):
            return _Row(name, [measured(rule, target) for target in _targets(learner, seen)])
    return None


def _implied_row(learner: Learner, seen: Seen) -> _Row | None:
    return _fixed_row(IMPLIED, learner, implied_rule(learner, seen[0][0].shape[1]), seen)


def _beside(found: Match, row: _Row) -> Match:
    """With a fixed learner's row in its place, below the family that is named."""
    table, shares = _tables([row])
    place = 1 + int((found.table.unexplained[1:] <= row.share).sum())
    table = pd.concat([found.table[:place], table, found.table[place:]], ignore_index=True)
    caveats = (*found.caveats, f"its {row.name} leaves {percent(row.share)}")
    shares = found.shares.join(shares)[table.family.tolist()]
    return replace(found, table=table, shares=shares, caveats=caveats)


def _ranked(learner: Learner, seen: Seen) -> Match:
    """A family is ranked only if it applies to every prompt."""
    targets, rows = _targets(learner, seen), []
    for family in track(FAMILIES):
        members = [one for target in track(targets) if (one := nearest(family, target))]
        rows += [_Row(family.name, members, family)] if len(members) == len(targets) else []
    rows = [rows[i] for i in ranking([row.share for row in rows], [row.misfit for row in rows])]
    closest, lead = rows[0], _simplest_as_near(rows)
    rows = [lead, *(row for row in rows if row is not lead)]
    table, shares = _tables(rows)
    words = _verdict(lead, targets), _rivals(rows, closest, table["spread"][0])
    return Match(learner.label, table, shares, *words, lead.share <= POOR, lead.members[0].learner)


def _tables(rows: list[_Row]) -> tuple[pd.DataFrame, pd.DataFrame]:
    shares = pd.DataFrame({row.name: [one.unexplained for one in row.members] for row in rows})
    table = {
        "family": list(shares),
        "setting": [row.setting for row in rows],
        "unexplained": shares.mean().to_numpy(),
        "spread": shares.std().to_numpy(),
        "df": [row.typical.df for row in rows],
        "learner": [row.text for row in rows],
    }
    return pd.DataFrame(table), shares


def _simplest_as_near(rows: list[_Row]) -> _Row:
    """Of the families that cannot be told from the nearest, which is first, the simplest.

    A Gaussian process of long length scale, for one, is a polynomial with a little more freedom.
    """
    first = rows[0]
    alike = [
        row
        for row in rows
        if row.share - first.share <= min(CLEARLY_NEARER * row.share, ENOUGH_OF_J)
        and row.misfit <= 100 * first.misfit + 4e-12
        and (row.share <= POOR) == (first.share <= POOR)
    ]
    return min(alike, key=lambda row: row.complexity, default=first)


def _verdict(lead: _Row, targets: Sequence[Target]) -> str:
    """It names a learner that can be typed back, with the share that this very learner leaves."""
    if lead.share > POOR:
        start = f"no classical smoother fits well: {lead.phrase} leaves {percent(lead.share)}"
    else:
        start = f"nearest to {lead.phrase}, {percent(lead.share)}"
    start += " of J unexplained"
    if len(targets) == 1:
        return f"{start} on this prompt (as the learner {lead.text})"
    start += f" as a mean over {len(targets)} prompts"
    if len({one.learner.key for one in lead.members}) == 1:
        return f"{start} (as the learner {lead.text})"
    start += " with the setting chosen on each"
    with suppress(InputError):  # one prompt's setting may not fit another
        held = np.mean([measured(lead.typical.learner, target).unexplained for target in targets])
        start += f" ({percent(float(held))} as the one learner {lead.text})"
    return start


def _rivals(rows: list[_Row], closest: _Row, spread: float) -> tuple[str, ...]:
    lead, clauses = rows[0], []
    if percent(closest.share) != percent(lead.share):
        clauses.append(f"richer families come only a little nearer, to {percent(closest.share)}")
    within = [row for row in rows if 0.001 <= row.share < lead.share + spread]
    simplest = min([lead, *within], key=lambda row: row.complexity)
    if simplest is not lead:
        clauses.append(f"{simplest.phrase} is within the spread, at {percent(simplest.share)}")
    return tuple(clauses)
