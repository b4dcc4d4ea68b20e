"""Does it choose its estimator for each prompt? Errors on a mixture's parts, and the choice."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..catalog import named, reference_of
from ..diagnostics import selection
from ..diagnostics.selection import BAYES_MIXTURE, CLASSES, REAL, bayes_penalty, part_name
from ..errors import InputError
from ..formatting import listed, number, percent, plus_minus
from ..inputs import Array
from ..learners.base import Learner
from ..settings import require
from ..tasks import Task
from .plots import theme
from .plots.panels import Panel, side_by_side
from .setting import Setting
from .view import View, gather, tables_of
from .words import plain

NEAR = 0.15  # of the target's error
REACH = 12  # the axes end at this many times the least error
NOISES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.8)
CLASSICAL = "ridge; logistic"

_SYMBOLS = "square triangle-up triangle-down diamond pentagon hexagram hourglass bowtie"
_SIDE_LEGEND = {"orientation": "v", "x": 1.01, "y": 1, "yref": "paper"}


def _errors_or_refusal(learner: Learner, *study: Any) -> Array | str:
    try:
        return selection.errors(learner, *study)
    except InputError as error:
        return str(error)


def _errors(setting: Setting) -> pd.DataFrame:
    task = setting.task
    require(
        len(task.components) == 2,
        "This figure needs a mixture of two tasks, such as task='linear+linear:noise=0.5'.",
    )
    study = task, setting.n, setting["prompts"], setting.seed
    baselines = {
        f"{name} (baseline)" if name in setting.learners else name: rule
        for name, rule in selection.baselines(task).items()
    }
    learners = {**setting.learners, **baselines}
    results = work.run_pieces(partial(_errors_or_refusal, m, *study) for m in learners.values())
    answers = dict(zip(learners, results, strict=False))
    refusals = {name: why for name, why in answers.items() if isinstance(why, str)}
    found = {name: errors for name, errors in answers.items() if not isinstance(errors, str)}
    rivals = [name for name in found if name in baselines]
    require(
        rivals or len(answers) < len(learners),
        "This mixture has no classical baseline to compare with. Choose another.",
    )
    data = selection.scores(found, rivals or list(found))  # a draft may have no baseline yet
    data.attrs["notes"] = [f"{name} is left out. {why}" for name, why in refusals.items()]
    return data


def _beyond_axes(data: pd.DataFrame) -> list[str]:
    least = data.groupby("part").error.transform("min").clip(lower=1e-3)
    return list(data.learner[data.error > REACH * least].unique())


def _errors_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    colours = theme.colours(list(setting.learners)) | {BAYES_MIXTURE: theme.BLACK}
    symbols, traces = cycle(_SYMBOLS.split()), []
    for name, rows in tables_of(data[~data.learner.isin(_beyond_axes(data))]).items():
        colour = colours.get(name, theme.GREY)
        (x, y), (x_se, y_se) = rows.error, rows.se
        bar = {"type": "data", "color": colour, "thickness": 2.5, "width": 0}
        bars = {"error_x": bar | {"array": [x_se]}, "error_y": bar | {"array": [y_se]}}
        traces.append(theme.points([x], [y], name, colour, 15, **bars))
        if name not in setting.learners:
            symbol = "star" if name == BAYES_MIXTURE else next(symbols)
            traces[-1]["marker"] |= {"symbol": f"{symbol}-open", "line": {"width": 2.5}}
    titles = [
        "share misclassified" if part.binary else f"squared error, {part_name(part)}"
        for part in setting.task.components
    ]
    ticks = np.outer(10.0 ** np.arange(-6, 6), [1, 2, 3, 5, 7]).ravel()
    x_axis, y_axis = (theme.axis(title, type="log", tickvals=ticks) for title in titles)
    return theme.figure(traces, 400, xaxis=x_axis, yaxis=y_axis, legend=_SIDE_LEGEND)


def _near_the_target(data: pd.DataFrame, setting: Setting) -> str:
    by_rule = set(data.target) == {BAYES_MIXTURE}
    target = f"the {BAYES_MIXTURE} rule" if by_rule else "the best baseline"
    ours = data[data.learner.isin(setting.learners)]
    worst = ours.loc[ours.groupby("learner").ratio.idxmax()].sort_values("ratio")
    if worst.empty:
        return "No model could be scored on these prompts."
    near, within = worst.learner[worst.ratio <= 1 + NEAR], f"{percent(NEAR)} of {target}"
    select = [f"**{plain(name)}**" for name in near if not _is_control(name, setting)]
    doubt = "a control that cannot select, so errors alone do not show selection here."
    if select:
        too = f" So is {doubt}" if len(select) < len(near) else ""
        return f"Within {within} on both parts: {listed(select)}.{too}"
    if len(near):
        return f"All that is within {within} on both parts is {doubt}"
    best = worst.iloc[0]
    return (
        f"No model is within {percent(NEAR)} of {target} on both parts. The nearest is "
        f"**{plain(best.learner)}**, with {plus_minus(best.ratio, best.ratio_se)} times its "
        "error on the worse part."
    )


def _is_control(name: str, setting: Setting) -> bool:
    """It was made for one part alone, or it is one linear smoother whatever the labels."""
    traits = setting.learners[name].traits
    return traits.task in setting.task.components or (traits.linear and not traits.tunes)


def _errors_caption(data: pd.DataFrame, setting: Setting) -> str:
    words = (
        f"{setting['prompts']} prompts of n = {setting.n} for each part, the same for all; bars "
        "are one standard error. Filled marks are the models, open ones the baselines."
    )
    if setting.task.has_binary_part:
        words += " A regression reads classes as ±1, and a classifier the signs of real labels."
    beyond = listed(map(plain, _beyond_axes(data)))
    return f"{words} Beyond the axes: {beyond}." if beyond else words


def readable(data: pd.DataFrame, task: Task) -> pd.DataFrame:
    """The errors as a table to read, with a row for each learner."""
    table = pd.DataFrame({"learner": data.learner.unique()})
    for index, rows in data.groupby("part"):
        part, target = part_name(task.components[index]), rows.target.iloc[0]
        table[f"error, {part}"] = list(map(plus_minus, rows.error, rows.se))
        table[f"÷ {target} ({part})"] = list(map(plus_minus, rows.ratio, rows.ratio_se))
    return table


def _regression(setting: Setting) -> tuple[Task, float]:
    """The first part with real labels, and the noise to give it."""
    parts = [part for part in setting.task.components if not part.binary]
    require(parts, "This figure needs a part with real labels. Choose another experiment.")
    return parts[0], parts[0].noise_range[0] if setting.noise is None else setting.noise


def _responses(setting: Setting) -> pd.DataFrame:
    part, noise = _regression(setting)
    study = part, setting.n, noise, setting["prompts"], setting.seed
    rules = {REAL: reference_of(part, noise) or named("ols"), CLASSES: named("logistic")}
    pieces = [(name, m, kind) for name, m in setting.learners.items() for kind in rules]
    pieces += [(CLASSICAL, rule, kind) for kind, rule in rules.items()]
    return gather((name, partial(selection.responses, m, *study, kind)) for name, m, kind in pieces)


def _responses_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    colours, panels = theme.colours(list(setting.learners)), list[Panel]()
    for kind in (REAL, CLASSES):
        bands, lines = [], []
        for name, rows in tables_of(data[data.labels == kind]).items():
            f, mean, se = rows[["f", "prediction", "se"]].to_numpy().T
            lines.append(theme.line(f, mean, name, colours.get(name)))
            bands.append(theme.band(f, mean - se, mean + se, colours.get(name, theme.GREY)))
        axes = theme.axis("true f at the query"), theme.axis("mean prediction")
        panels.append(([*bands, *lines], *axes))
    titles = ["Real labels", "The same prompts with 0/1 labels"]
    return side_by_side(panels, 400, titles=titles, legend=_SIDE_LEGEND)


def _shapes(data: pd.DataFrame, setting: Setting) -> str:
    shapes: dict[str, list[str]] = {}
    for name in setting.learners:
        shapes.setdefault(_shape(data[data.learner == name]), []).append(plain(name))
    return " ".join(f"{shape}: **{listed(names)}**." for shape, names in shapes.items())


def _shape(rows: pd.DataFrame) -> str:
    """At f = 0, regression through the origin predicts 0, and a classifier ½."""
    real, classes = (
        abs(np.interp(0, each.f, each.prediction) - 0.5) < 0.25
        for each in (rows[rows.labels == kind] for kind in (REAL, CLASSES))
    )
    if real == classes:
        return f"Near {'½' if real else '0'} at f = 0 on both kinds"
    return (
        "Near 0 at f = 0 on real labels, but near ½ on 0/1 labels" if classes else "Neither shape"
    )


def _responses_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Means over {setting['prompts']} prompts with σ = {number(_regression(setting)[1])}, in "
        "bands of one standard error. A classifier cannot read real labels, so on the left it gets "
        "their signs. On 0/1 labels, a model trained on both kinds is clipped to [0, 1]."
    )


def _penalties(setting: Setting) -> pd.DataFrame:
    """At each of the noises, and at the setting's own."""
    part, noise = _regression(setting)
    learners = {name: m for name, m in setting.learners.items() if not m.traits.binary}
    if (rule := selection.baselines(setting.task).get(BAYES_MIXTURE)) is not None:
        learners[BAYES_MIXTURE] = rule
    require(learners, "A classifier is no ridge. Choose a learner for regression.")
    count, seed = setting["prompts"], setting.seed
    return gather(
        (name, partial(selection.penalties, learner, part, setting.n, level, count, seed))
        for name, learner in learners.items()
        for level in sorted({*setting["noises"], noise})
    )


def _penalties_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    part, noise = _regression(setting)
    colours, bands, lines = theme.colours(list(setting.learners)), [], []
    for name, rows in tables_of(data).items():
        quartiles = rows.groupby("noise").penalty.quantile([0.25, 0.5, 0.75]).unstack()
        levels, (low, middle, high) = quartiles.index.to_numpy(), quartiles.to_numpy().T
        colour = colours.get(name, theme.GREY)
        marks = {"mode": "lines+markers", "marker": {"size": np.where(levels == noise, 16, 7)}}
        bands.append(theme.band(levels, low, high, colour))
        lines.append(theme.line(levels, middle, name, colour, **marks))
    levels = np.array(sorted({*setting["noises"], noise}))
    best = theme.line(levels, bayes_penalty(part, setting.n, levels), "Bayes penalty, σ known")
    return theme.figure(
        [*bands, *lines, best],
        400,
        xaxis=theme.axis("true noise σ", type="log", tickvals=[0.02, 0.05, 0.1, 0.2, 0.5, 1]),
        yaxis=theme.axis("nearest ridge penalty λ", type="log", dtick=1, tickformat="~g"),
        shapes=[theme.rule("x", noise)],
        legend=_SIDE_LEGEND,
    )


def _medians(data: pd.DataFrame, setting: Setting) -> str:
    part, noise = _regression(setting)
    medians = data[data.noise == noise].groupby("learner", sort=False).penalty.median()
    nearest = (f"{plain(name)} **{number(penalty, 2)}**" for name, penalty in medians.items())
    return (
        f"At σ = {number(noise)} the Bayes penalty is "
        f"**{number(bayes_penalty(part, setting.n, noise), 2)}**. "
        f"The median λ: {', '.join(nearest)}."
    )


def _penalties_caption(data: pd.DataFrame, setting: Setting) -> str:
    words = (
        "λ minimises ‖J − X(X′X + nλI)⁻¹X′‖, and the Bayes penalty is dσ²/n. Medians over "
        f"{setting['prompts']} prompts, in bands between the quartiles."
    )
    if BAYES_MIXTURE in set(data.learner):
        mixed = listed(map(part_name, setting.task.components))
        words += f" The mixture has only {mixed}, so even its Bayes rule levels off."
    left_out = listed(plain(name) for name, m in setting.learners.items() if m.traits.binary)
    return f"{words} A classifier is no ridge, so {left_out} is left out." if left_out else words


ERRORS = View(
    "selection",
    _errors,
    _errors_figure,
    _near_the_target,
    _errors_caption,
    options={"prompts": 250},
    learners=selection.EXPERIMENTS["noise"].models,
    jacobians=lambda setting: setting["prompts"] // 4,
)
RESPONSES = View(
    "selection-by-labels",
    _responses,
    _responses_figure,
    _shapes,
    _responses_caption,
    options={"prompts": 250},
    learners=selection.EXPERIMENTS["labels"].models,
)
PENALTIES = View(
    "selection-by-noise",
    _penalties,
    _penalties_figure,
    _medians,
    _penalties_caption,
    options={"prompts": 12, "noises": NOISES},
    learners=selection.EXPERIMENTS["noise"].models,
)
