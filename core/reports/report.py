"""One learner on one data set: its numbers, and the views of them as text, JSON, CSV and HTML."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..atomic import write_atomically
from ..diagnostics import arguments
from ..diagnostics.bayes.implied import ImpliedPrior
from ..diagnostics.bayes.parts import prior_on, unscaled
from ..diagnostics.bayes.results import BayesTests
from ..diagnostics.covariance import CovarianceDf
from ..diagnostics.kernel import Locality, Spectrum, locality
from ..diagnostics.match import Match
from ..diagnostics.order import OrderSensitivity
from ..diagnostics.prompts import reference_for, task_of
from ..diagnostics.summary import Summary
from ..errors import InputError
from ..formatting import short_label
from ..inputs import Array, Indices, as_context, as_noise
from ..learners.base import Learner
from ..notes import Note
from ..progress import track
from ..settings import require, unknown
from ..tasks import Task
from ..views import bayes_tests, match, one_prompt, prior, scores, sensitivity, spectrum
from ..views.rows import Rows, named_rows
from ..views.setting import Setting
from . import csv, html, json, text
from .blocks import Block, Heading, Notes, shown

_NOT_IN_JSON = "label x y used jacobian curve table_fitted reference_jacobian title lines blocks"
_OF_A_PRIOR = (
    "verdict unexplained standard_error rank signal_to_noise noise covariance_error eigenvalues "
    "by_length kernel bounded correlation_error sampling_error"
)
_ON_A_TASK = ("implied_prior", "bayes_tests")


@dataclass(frozen=True, repr=False)
class Report(Summary):
    """Every result is an attribute. `print` shows the text, and a notebook the figures too.

    A part that was not asked for is None. So is one that failed, and a note says why.
    """

    title: str
    lines: Indices  # of each of the table's rows, in its file
    blocks: Sequence[Block]
    spectrum: Spectrum
    locality: Locality
    locality_by_length: dict[int, float] | None = None
    order: OrderSensitivity | None = None
    covariance_df: CovarianceDf | None = None
    match: Match | None = None
    implied_prior: ImpliedPrior | None = None
    bayes_tests: BayesTests | None = None
    reference_jacobian: Array | None = None

    def __repr__(self) -> str:
        return text.document(self.title, self.blocks)

    def _repr_html_(self) -> str:
        return html.fragment(self.title, self.blocks)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page that opens offline. With a path, it is written there too."""
        return _written(html.document(self.title, self.blocks), path)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """A line for each row used. With a path, it is written there too."""
        names = ("y", "fitted", "standard_errors", "leverage", "loo", "loo_shortcut")
        columns = {"row": self.lines[self.used]} | {name: getattr(self, name) for name in names}
        return _written(csv.to_csv(pd.DataFrame(columns)).decode(), path)

    def to_json(self) -> str:
        """One strict object. Its lists of n numbers are in the table's order; J is left out."""
        entries = {"learner": self.label, "n": self.n, "rows": self.lines[self.used]}
        names = (field.name for field in fields(self) if field.name not in _NOT_IN_JSON.split())
        entries |= {name: getattr(self, name) for name in names}
        if self.n < self.table_rows and self.table_fitted is not None:
            entries["every_row"] = {"rows": self.lines, "fitted": self.table_fitted}
        entries["spectrum"] = _only(self.spectrum, "singular_values asymmetry") | {
            "eigenvalues_real": self.spectrum.eigenvalues.real,
            "eigenvalues_imaginary": self.spectrum.eigenvalues.imag,
        }
        entries["locality"] = self.locality.near
        entries["order"] = _only(self.order, "shuffles fit_spread df df_spread fixed_order")
        entries["match"] = _only(self.match, "verdict table")
        entries["implied_prior"] = _only(self.implied_prior, _OF_A_PRIOR)
        entries["bayes_tests"] = _only(self.bayes_tests, "verdict n table averaging")
        return json.to_json(entries)


def _only(result: Any, names: str) -> Any:
    return result and {name: getattr(result, name) for name in names.split()}


def _written(content: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        write_atomically(Path(path).expanduser(), content.encode(errors="replace"))
    return content


def _alone(setting: Setting) -> Setting:
    return replace(setting, given_reference=None)


def _on_task(setting: Setting) -> Setting:
    """A prior is read on prompts of the task, in that task's units."""
    return Setting({setting.name: unscaled(setting.learner)}, setting.task, setting.n, None)


def _reference_jacobian(setting: Setting) -> Array | None:
    found = one_prompt.jacobians(setting)[0]
    return None if setting.reference_name == setting.name else found.get(setting.reference_name)


# The attributes that need more fits. Their views make the same calls, which are remembered.
PARTS: dict[str, Callable[[Setting], Any]] = {
    "locality_by_length": lambda s: sensitivity.near_by_length(
        sensitivity.LOCALITY.data(_alone(s))
    ),
    "order": lambda s: sensitivity.orders(_alone(s))[0][s.name],
    "covariance_df": lambda s: sensitivity.covariances(_alone(s))[0][s.name],
    "match": match.match_of,
    "implied_prior": lambda s: prior_on(s.learner, s.task),
    "bayes_tests": lambda s: bayes_tests.tests_of(bayes_tests.BAYES_TESTS.complete(_on_task(s))),
    "reference_jacobian": _reference_jacobian,
}


def inspect(
    learner: Any,
    x: Any,
    y: Any,
    noise: float | None = None,
    seed: int = 0,
    parts: Iterable[str] | None = None,
) -> Report:
    """Every diagnostic, as a report that a notebook displays and `print` lays out as text.

    `noise` defaults to an estimate. The learner is taken as given: for real data, pass
    `rescaled(learner)`. A long table gets an estimate or a subsample, and `.notes` say so.
    `parts` names the costly attributes to find, such as ["order", "match"]; by default all.
    """
    model, numbers, _ = arguments.coded(learner, x)
    inputs, labels = as_context(numbers, y)
    level = None if noise is None else as_noise(noise)
    require(parts is None or np.iterable(parts), "parts must be a list, such as ['order'].")
    wanted = None if parts is None else [parts] if isinstance(parts, str) else list(parts)
    for name in wanted or ():
        if name not in PARTS:
            raise unknown("part", name, PARTS)
    rows = named_rows(inputs, labels, x, y)
    return report_on(model, rows, level, arguments.seed(seed), wanted)


def report_on(
    learner: Learner,
    rows: Rows,
    noise: float | None,
    seed: int,
    parts: Collection[str] | None = None,
    *,
    max_rows: int | None = None,
    task: Task | None = None,
    source: str = "your data",
    notes: Sequence[Note] = (),
) -> Report:
    """`task` is where the data came from, if that is known and not the learner's own."""
    name, task = short_label(learner.label), task or learner.traits.task
    reference = learner.traits.reference if task is None else reference_for(learner, task, noise)
    options = {**scores.SCORES.options, **match.MATCH.options, "sigma": noise, "max_rows": max_rows}
    options["subsets"] = parts is None or "locality_by_length" in parts
    table = Setting(
        {name: learner}, task or task_of(learner), len(rows.y), None, seed, "", rows, options
    )
    with work.using(remembered := work.Remembering()):
        summary = one_prompt.summaries(table)[0][name]
        study = replace(_study(table, summary, remembered), given_reference=reference)
        notes = [*notes, *summary.notes]
        if study.n < summary.n:
            words = f"a refit to a subsample of {study.n} rows"
            notes.append(Note(f"The match and the views of J are those of {words}.", "subsample"))
        has_prior = task is not None and not summary.binary and task.noise_range[1] > 0
        found = _parts(study, parts, has_prior, notes)
        summary = replace(summary, notes=tuple(notes))
        return Report(
            **vars(summary),
            **found,
            title=f"{name} on {source}",
            lines=rows.lines,
            blocks=_blocks(table, study, summary, found),
            spectrum=spectrum.spectra(_alone(study))[0][name],
            locality=locality(study.prompt.x, one_prompt.jacobians(_alone(study))[0][name]),
        )


def _study(table: Setting, summary: Summary, remembered: work.Remembering) -> Setting:
    """On the rows where the whole of J is found, with the noise of the whole table."""
    used = one_prompt.on_rows(table, summary.used)
    if summary.jacobian is not None:
        remembered.know(one_prompt.jacobian_job(used.learner, used.prompt), summary.jacobian)
    if summary.noise >= 0:
        used = used.at(sigma=summary.noise)
    long = summary.table_rows > one_prompt.LONGEST_WHOLE
    return one_prompt.thinned(used, one_prompt.SUBSAMPLE if long else None)


def _parts(
    study: Setting, wanted: Collection[str] | None, has_prior: bool, notes: list[Note]
) -> dict[str, Any]:
    if wanted is None and has_prior and study.learner.traits.by_differences:
        has_prior = False
        notes.append(
            Note(
                "The implied prior and the Bayes tests are left out, since each needs about 100 "
                "Jacobians by finite differences. smootherlab.implied_prior and "
                "smootherlab.bayes_tests find them.",
                "part",
            )
        )
    names = [name for name in PARTS if wanted is None or name in wanted]
    if wanted and not has_prior and set(wanted) & set(_ON_A_TASK):
        words = "A prior is read on the learner's own task, which must have noisy, real labels."
        notes.append(Note(f"{words} This one has none: pass task= to implied_prior.", "part"))
    found = {}
    for name in track([name for name in names if has_prior or name not in _ON_A_TASK]):
        try:
            found[name] = PARTS[name](study)
        except InputError as error:
            notes.append(Note(f"The part {name} is left out. {error}", "part"))
    return {name: part for name, part in found.items() if part is not None}


def _blocks(table: Setting, study: Setting, summary: Summary, found: dict[str, Any]) -> list[Block]:
    alone = _alone(study)
    beside = study if "reference_jacobian" in found else alone
    blocks: list[Block] = [Notes(summary.notes)]
    blocks += shown(scores.SCORES, table, f"Fit and risk, on {summary.n:,} rows")
    if summary.checks:
        blocks += [Heading("Checks of the model"), Notes(summary.checks)]
    for part, view, setting, title in [
        ("match", match.MATCH, study, "Which classical estimator is it?"),
        ("", scores.BANDS, table, "The fit"),
        ("", spectrum.SIDE_BY_SIDE, beside, "The smoother matrix J"),
        ("", spectrum.SPECTRUM, beside, "Spectrum"),
        ("", spectrum.EIGENVECTORS, beside, "Eigenvectors"),
        ("", sensitivity.LOCALITY, alone, "Locality"),
        ("", scores.LEAVE_ONE_OUT, table, "Leave-one-out"),
        ("order", sensitivity.ORDER, alone, "Row order"),
        ("covariance_df", sensitivity.HIDDEN_DF, alone, "Hidden df"),
        ("implied_prior", prior.PRIOR, _on_task(study), "Functions from the implied prior"),
        ("bayes_tests", bayes_tests.BAYES_TESTS, _on_task(study), "Is it Bayesian?"),
    ]:
        if not part or part in found:
            with suppress(InputError):  # the notes say why
                blocks += shown(view, setting, title)
                blocks += [found[part].readable()] if part == "match" else []  # for plain text
    return blocks
