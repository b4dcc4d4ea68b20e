"""Which classical estimator is it? Families ranked by the share of J left unexplained."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from .. import work
from ..encoding import Encoding
from ..errors import InputError
from ..formatting import cell, counted, number, share, short_label
from ..inputs import Array
from ..labels import is_binary
from ..learners.base import Learner
from ..learners.capabilities import Reorders
from ..learners.classical.gp import KERNEL_NAMES
from ..learners.classical.linear import LeastSquares
from ..learners.encoded import indicators
from ..loading import as_learner
from ..progress import track
from ..settings import checked, require, whole
from ..subsample import subsample
from . import algorithms, arguments, basic
from .bayes.parts import implied_rule
from .budget import exact_rows
from .families import FAMILIES, ITERATIONS, Family, Nearest, Target, measured, nearest, ranking
from .kernel import LOOSE, NEGLIGIBLE, ONLY_A_LIKENESS, POOR, unexplained
from .prompts import reference_for, samples

FEWEST_ROWS = 5  # on fewer, J has so few entries that several families can be tuned to it
MAX_ROWS = 600  # a search costs n³, so a longer context is thinned to this
# A richer family is named only if it removes a third of what a simpler one leaves, or 3% of J.
CLEARLY_NEARER, ENOUGH_OF_J = 1 / 3, 0.03
EXACT = 1e-8  # the share that a setting of four digits may leave
NEARLY_IDENTITY = 0.1  # the share that J = I leaves, below which the fit interpolates
REFERENCE, IMPLIED = "reference", "implied prior"
_OF_AN_ITERATION = ("steps", "rate", "penalty")


@dataclass(frozen=True, eq=False)
class Match:
    """`table` has a row per family: the one that the verdict names, then the rest, nearest first.

    family, setting   the setting is that of the prompt on which the family's df is the median
    unexplained       ‖J − S‖²/‖J‖² at each prompt's own nearest setting, averaged over prompts
    spread            its standard deviation over the prompts; NaN for one prompt
    df                tr S at that setting, on that prompt
    learner           that setting as text that `load` takes; empty if no text gives it

    "gradient-descent" and "newton" keep one setting on every prompt. The rows "reference" and
    "implied prior" are fixed learners, with no setting to choose.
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
        formats = {"unexplained": share, "spread": share, "df": number}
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
    def one_learner(self) -> bool:
        return len({one.learner.key for one in self.members}) == 1

    @property
    def exact(self) -> bool:
        return self.one_learner and self.share < EXACT

    @property
    def complexity(self) -> float:
        return np.inf if self.family is None else self.family.complexity

    @property
    def only_selects(self) -> bool:
        """Whether it has the lasso's J, but not its fit."""
        return self.name == "lasso" and self.misfit > 10 * self.share + 1e-9

    @property
    def phrase(self) -> str:
        if self.only_selects:
            return "least squares on chosen columns"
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
        if self.name == IMPLIED:
            return "its Bayes rule"
        if self.family is None:
            return short_label(self.typical.learner.label)
        settings = vars(self.typical.learner)
        tunable = self.family.variants[0].tunable if self.family.variants else _OF_AN_ITERATION
        shown = [name for name in tunable if settings[name] or name == tunable[0]]
        parts = [f"{name.replace('_', ' ')} {cell(settings[name], 3)}" for name in shown]
        if settings.get("per", "unit") != "unit":
            parts.append(f"per {settings['per']}")
        if settings.get("kernel", "gaussian") != "gaussian":
            parts.insert(0, KERNEL_NAMES[settings["kernel"]])
        if "intercept" in settings:
            parts.append("intercept" if settings["intercept"] else "no intercept")
        parts += ["standardised"] if settings.get("standardise") else []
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
    return matched(model, prompts, reference, checked(implied, bool, "implied"), Encoding.of(x))


def matched(
    learner: Learner,
    prompts: Sequence[tuple[Array, Array]],
    reference: Learner | None,
    implied: bool,
    encoding: Encoding | None = None,
) -> Match:
    """A page draws the families while the implied prior, which is slow, is on its way."""
    n, d = prompts[0][0].shape
    most = min(MAX_ROWS, exact_rows(learner, n, d))
    kept = [(x[rows], y[rows]) for x, y in prompts for rows in [subsample(x, most)]]
    jacobians = work.run_all(partial(basic.jacobian, learner, x, y, None) for x, y in kept)
    fits = work.run_all(partial(basic.predict, learner, x, y) for x, y in kept)
    targets = [
        Target(*prompt, fitted, J)
        for prompt, fitted, J in zip(kept, fits, jacobians, strict=True)
        if np.linalg.norm(J) > NEGLIGIBLE
    ]
    require(
        targets,
        f"The fit of {learner.label} does not move with the labels here (J = 0), so there is "
        "nothing to match. Try other data, or less smoothing.",
    )
    jobs: list[partial[Any]] = [partial(_ranked, [_widened(t, encoding) for t in targets])]
    jobs += [partial(_fixed_row, REFERENCE, learner, reference, targets)]
    jobs += [partial(_implied_row, learner, targets)] if implied else []
    ((lead, *rest), answer, caveats, fits_well), *fixed = work.run_pieces(jobs)
    for row in filter(None, fixed):
        rest.insert(sum(other.share <= row.share for other in rest), row)
        caveats += (_about_fixed(row, bool(is_binary(targets[0].y))),)
    if len(targets) < len(kept):
        caveats += (f"J is 0 on {counted(len(kept) - len(targets), 'other prompt')}",)
    if most < n:
        caveats += (f"{most} of the rows are the context",)
    table, shares = _tables([lead, *rest])
    return Match(learner.label, table, shares, answer, caveats, fits_well, lead.members[0].learner)


def _widened(target: Target, encoding: Encoding | None) -> Target:
    """A classical smoother reads a category as a 0/1 column for each level, not as its code."""
    if encoding is None:
        return target
    return replace(target, x=indicators(basic.tensors(target.x)[0], encoding).numpy())


def _fixed_row(
    name: str, learner: Learner, rule: Learner | None, targets: list[Target]
) -> _Row | None:
    if rule is not None and rule.key != learner.key:
        with suppress(InputError):
            return _Row(name, [measured(rule, target) for target in targets])
    return None


def _implied_row(learner: Learner, targets: list[Target]) -> _Row | None:
    return _fixed_row(IMPLIED, learner, implied_rule(learner, targets[0].x.shape[1]), targets)


def _about_fixed(row: _Row, binary: bool) -> str:
    size = float(np.median([one.size for one in row.members]))
    words = f"its {row.name} leaves {share(row.share)}"
    if row.share <= 1 or size < 1.2:
        return words
    why = ": labels of 0 and 1 fix a classifier's predictions, and not its slope between them"
    return f"{words}, since that J is {number(size, 2)} times as large{why * binary}"


def _ranked(targets: list[Target]) -> tuple[list[_Row], str, tuple[str, ...], bool]:
    """The families that apply to every prompt, the answer, its caveats, and whether it fits."""
    rows, filters = [], None
    for family in track(FAMILIES):
        members = [one for target in track(targets) if (one := nearest(family, target))]
        rows += [_Row(family.name, members, family)] if len(members) == len(targets) else []
    with suppress(InputError):  # x is 0, or so large that the steps overflow
        readings = [algorithms.readings_of(t.x, t.jacobian) for t in targets]
        filters = algorithms.nearest([ones[0] for ones in readings])
        for family in ITERATIONS:
            member = cast(Learner, filters[family.name].learner)
            rows.append(_Row(family.name, [measured(member, t) for t in targets], family))
        if (best := algorithms.best_read(readings))[0].intercept:
            filters = algorithms.nearest(best)
    rows = [rows[i] for i in ranking([row.share for row in rows], [row.misfit for row in rows])]
    closest, (lead, about_filters) = rows[0], _among_filters(_simplest_as_near(rows), rows, filters)
    rows = [lead, *(row for row in rows if row is not lead)]
    if doubt := _too_little_to_tell(lead, targets):
        return rows, "these rows cannot tell the families apart", (doubt,), False
    leaves = f"leaves {share(lead.share)} of J unexplained"
    answer = f"nearest to {lead.phrase}, which {leaves}"
    if lead.share > POOR:
        answer = f"no classical smoother fits well: the nearest, {lead.phrase}, {leaves}"
    caveats = (
        _as_a_learner(lead, targets),
        *_doubts(lead),
        *about_filters,
        *_rivals(rows, closest),
    )
    if filters and _outdoes(filters.fits[0], lead):
        answer, caveats = filters.answer, (*filters.caveats, f"of the families listed: {answer}")
    return rows, answer, tuple(dict.fromkeys(caveats)), lead.share <= POOR


def _outdoes(fit: algorithms.Fit, lead: _Row) -> bool:
    """Whether an algorithm that is no learner, and so has no row, is far nearer."""
    far_nearer = fit.share < min(lead.share * (1 - CLEARLY_NEARER), POOR)
    return fit.learner is None and far_nearer and not lead.exact


def _among_filters(
    lead: _Row, rows: list[_Row], filters: algorithms.Ranking | None
) -> tuple[_Row, tuple[str, ...]]:
    """Ridge with a penalty for each prompt can mimic descent, so one setting for all decides."""
    if filters is None or lead.typical.learner == LeastSquares():  # as statisticians mean it
        return lead, ()
    named, by_name = filters.fits[0], {row.name: row for row in rows}
    is_filter = lead.name in [fit.family for fit in filters.fits]
    as_near = named.share <= min(1.2 * lead.share + 1e-7, lead.share + ENOUGH_OF_J, POOR)
    if is_filter and as_near and named.learner is not None and named.family in by_name:
        return by_name[named.family], filters.caveats
    return lead, ()


def _doubts(lead: _Row) -> list[str]:
    if lead.only_selects:
        return ["the lasso has that J but another fit, and J cannot tell how columns were chosen"]
    if LOOSE < lead.share <= POOR:
        return [ONLY_A_LIKENESS]
    if getattr(lead.typical.learner, "kernel", "gaussian") != "gaussian" and lead.share > EXACT:
        return [
            "its length scale is loosely fixed, since a shorter one with more noise gives nearly "
            "the same J, and implied_prior reads it better"
        ]
    return []


def _too_little_to_tell(lead: _Row, targets: Sequence[Target]) -> str:
    """Why these rows name no family, and what would help. Empty if they do name one."""
    n = len(targets[0].y)
    from_identity = float(np.mean([unexplained(t.jacobian, np.eye(n)) for t in targets]))
    exact = lead.exact and from_identity > 1e-4
    if n < FEWEST_ROWS and not (exact and len(targets) > 1):
        return f"on {counted(n, 'row')} several can be tuned to nearly any J, so give more rows"
    # A family that only shares J's nearness to I explains nothing of how the learner smooths.
    no_better = from_identity < POOR and lead.share > POOR * from_identity
    if not exact and (from_identity < NEARLY_IDENTITY or no_better):
        return (
            "the fit nearly passes through the labels, as most families can: even J = I leaves "
            f"only {share(from_identity)} of J unexplained, so give more rows or more noise"
        )
    if LOOSE < lead.share <= POOR and getattr(lead.typical.learner, "degree", 0) >= n:
        return "only a polynomial with more terms than rows comes near, so give more rows"
    return ""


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


def _as_a_learner(lead: _Row, targets: Sequence[Target]) -> str:
    """It names a learner that can be typed back, with the share that this very learner leaves."""
    if len(targets) == 1:
        return f"that is the learner {lead.text}, on this prompt alone"
    words = f"that is a mean over {len(targets)} prompts"
    if lead.one_learner:
        return f"{words}, for the learner {lead.text}"
    words += " with the setting chosen on each"
    with suppress(InputError):  # one prompt's setting may not fit another
        held = np.mean([measured(lead.typical.learner, target).unexplained for target in targets])
        words += f", and the one learner {lead.text} leaves {share(float(held))}"
    return words


def _rivals(rows: list[_Row], closest: _Row) -> list[str]:
    lead, clauses = rows[0], []
    spread = pd.Series([one.unexplained for one in lead.members]).std()
    if closest.share < lead.share and share(closest.share) != share(lead.share):
        clauses.append(f"richer families come only a little nearer, to {share(closest.share)}")
    within = [row for row in rows if 0.001 <= row.share < lead.share + spread]
    simplest = min([lead, *within], key=lambda row: row.complexity)
    if simplest is not lead:
        clauses.append(f"{simplest.phrase} is within the spread, at {share(simplest.share)}")
    return clauses
