"""Which classical estimator is it? Families ranked by the share of J left unexplained."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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
    verdict: str
    fits_well: bool
    best: Learner  # the first family's nearest member on the first prompt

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
    targets = [target_of(model, *prompt) for prompt in track(prompts)]
    reference = usual if reference is None else as_learner(reference)
    others = fixed_rows(model, reference, prompts[0][0].shape[1], checked(implied, bool, "implied"))
    return ranked(model.label, targets, others, len(prompts[0][1]))


def target_of(learner: Learner, x: Array, y: Array) -> Target:
    rows = subsample(x, min(MAX_ROWS, exact_rows(learner, *x.shape)))
    x, y = x[rows], y[rows]
    return Target(x, y, basic.predict(learner, x, y), basic.jacobian(learner, x, y))


def fixed_rows(
    learner: Learner, reference: Learner | None, d: int, implied: bool
) -> dict[str, Learner]:
    """The candidates that are no family: its reference, and the Bayes rule of its implied prior."""
    rows = {REFERENCE: reference, IMPLIED: implied_rule(learner, d) if implied else None}
    return {k: one for k, one in rows.items() if one is not None and one.key != learner.key}


def ranked(
    label: str, targets: Sequence[Target], fixed: Mapping[str, Learner], table_rows: int
) -> Match:
    """A candidate is ranked only if it applies to every prompt. Prompts with J = 0 are left out."""
    targets = [target for target in targets if np.abs(target.jacobian).max() > 1e-100]
    require(
        targets,
        f"The fit of {label} does not move with the labels here (J = 0), so there is "
        "nothing to match. Try other data, or less smoothing.",
    )
    rows = []
    for family in track(FAMILIES):
        members = [one for target in track(targets) if (one := nearest(family, target))]
        rows += [_Row(family.name, members, family)] if len(members) == len(targets) else []
    rows = [rows[i] for i in ranking([row.share for row in rows], [row.misfit for row in rows])]
    closest, lead = rows[0], _simplest_as_near(rows)
    rows.remove(lead)
    for name, candidate in fixed.items():
        with suppress(InputError):
            row = _Row(name, [measured(candidate, target) for target in targets])
            rows.insert(sum(other.share <= row.share for other in rows), row)
    rows.insert(0, lead)
    shares = pd.DataFrame({row.name: [one.unexplained for one in row.members] for row in rows})
    table = pd.DataFrame(
        {
            "family": list(shares),
            "setting": [row.setting for row in rows],
            "unexplained": shares.mean().to_numpy(),
            "spread": shares.std().to_numpy(),
            "df": [row.typical.df for row in rows],
            "learner": [row.text for row in rows],
        }
    )
    verdict = _verdict(lead, targets) + _rivals(rows, closest, table["spread"][0])
    if len(targets[0].y) < table_rows:
        verdict += f" (with {len(targets[0].y)} of the rows as the context)"
    return Match(label, table, shares, verdict, lead.share <= POOR, lead.members[0].learner)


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


def _rivals(rows: list[_Row], closest: _Row, spread: float) -> str:
    lead, clauses = rows[0], []
    if percent(closest.share) != percent(lead.share):
        clauses.append(f"richer families come only a little nearer, to {percent(closest.share)}")
    within = [row for row in rows if 0.001 <= row.share < lead.share + spread]
    simplest = min([lead, *within], key=lambda row: row.complexity)
    if simplest is not lead:
        clauses.append(f"{simplest.phrase} is within the spread, at {percent(simplest.share)}")
    clauses += [f"its {row.name} leaves {percent(row.share)}" for row in rows if not row.family]
    return "".join(f"; {clause}" for clause in clauses)
