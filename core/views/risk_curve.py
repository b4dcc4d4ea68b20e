"""Where does it break? Risk, its parts and df, as one thing about the prompts is varied."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from .. import work
from ..diagnostics import stress
from ..errors import InputError
from ..formatting import counted, listed, number, plus_minus, short_label
from ..learners.base import Learner
from ..settings import require, unknown, whole
from ..statistics import mean_and_error, ratio_and_error
from ..tasks.stressed import OUTLIER_SIZES, UNCHANGED, VARIED, Stressed
from .api import asked
from .plots import theme
from .plots.panels import Panel, Styles, Trace, padded, side_by_side
from .setting import Setting
from .view import View, tables_of
from .words import plain

PROMPTS = 64
BROKEN = 2  # times the reference's risk
MOST_DECADES = 8  # on an axis, so that a learner that diverges does not flatten the rest
COLUMNS = ["learner", "value", "risk", "risk_se", "squared_bias", "variance", "df"]

_LENGTHS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_FACTORS = (0.1, 0.3, 0.5, 1, 2, 3, 5, 10)
_LEVELS: dict[str, tuple[float, ...]] = {
    "signal": _FACTORS,
    "x_scale": (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3),
    "x_shift": (0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2),
    "condition": (1, 3, 10, 30, 100, 300, 1000),
    "outliers": (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3),
}


def risk_curve(
    learners: Any,
    over: str = "n",
    values: Any = None,
    task: Any = None,
    n: int | None = None,
    noise: float | None = None,
    prompts: int = PROMPTS,
    seed: int = 0,
) -> pd.DataFrame:
    """Risk against one thing, for one learner or several, and then for their reference.

    `over` is "n", "noise", "signal", "x_scale", "x_shift", "condition" or "outliers". A row per
    `learner` and `value` has `risk`, the mean of (ŷ − f)² at new x, and `risk_se`; its parts
    `squared_bias` and `variance`; and `df`. Every value has the same random draws. The reference is
    the rule of the task before the change. A value that a learner refuses gives NaN and a warning.
    """
    study = {"task": task, "n": n, "noise": noise, "seed": seed, "prompts": prompts}
    require(learners is not None, "There is no learner. Pass one, a list, or a dict of them.")
    view, setting = asked("risk-curve", learners, vary=over, levels=values, **study)
    table, compared = view.data(setting), _compared(setting)
    for note in table.attrs.pop("notes"):
        warnings.warn(note, stacklevel=2)
    labels = {
        name: model.label
        for name, model in compared.with_reference.items()
        if name == short_label(model.label) or name not in setting.learners
    }
    return table.assign(learner=table.learner.replace(labels))[COLUMNS]


def unchanged(setting: Setting) -> float:
    """The value from which the curve sets out."""
    low, high = setting.task.noise_range
    noise = float(np.sqrt(low * high)) if setting.noise is None else setting.noise
    return {"n": setting.n, "noise": noise, **UNCHANGED}[_varied(setting)]


def levels_of(setting: Setting) -> list[float]:
    """The values asked for, or else some on each side of the unchanged one."""
    vary, task = _varied(setting), setting.task
    if setting.options.get("levels") is not None:
        given = stress.numbers_in(setting["levels"], "The list of values").tolist()
        return list(dict.fromkeys(whole(v, "n") if vary == "n" else v for v in given))
    if vary == "noise":
        middle = unchanged(setting) or 0.1 * task.label_scale
        return [float(f"{factor * middle:.3g}") for factor in _FACTORS]
    if vary != "n":
        return list(_LEVELS[vary])
    limits = [model.traits.max_n for model in setting.learners.values()]
    limits += [task.max_n and task.max_n - stress.QUERIES, max(2 * setting.n, 4 * task.d)]
    peak = (task.d - 1, task.d, task.d + 1) if task.d > 1 else ()  # of double descent
    return sorted(n for n in {*_LENGTHS, *peak, setting.n} if n <= min(filter(None, limits)))


def training_range(setting: Setting) -> tuple[float, float] | None:
    """Of the chosen learner, if it was trained on this task."""
    vary, traits = _varied(setting), setting.learner.traits
    if traits.trained_n is None or not _on_own_task(setting):
        return None
    if vary == "n":
        return traits.shortest_trained_n, traits.trained_n
    return setting.task.noise_range if vary == "noise" else (UNCHANGED[vary],) * 2


def stressed(setting: Setting, value: float) -> Setting:
    """The setting at one value. On a learner's own task, the reference keeps that task's noise."""
    vary, told = _varied(setting), None if _on_own_task(setting) else setting.noise
    task = Stressed(setting.task, vary, value, setting.noise, told)
    return replace(
        setting, task=task, noise=None, n=whole(value, "n") if vary == "n" else setting.n
    )


def _on_own_task(setting: Setting) -> bool:
    return setting.task == setting.learner.traits.task


def _varied(setting: Setting) -> str:
    if setting["vary"] not in VARIED:
        raise unknown("thing to vary:", setting["vary"], VARIED)
    return str(setting["vary"])


def _compared(setting: Setting) -> Setting:
    """A setting whose reference is that of every value."""
    return stressed(setting, unchanged(setting))


def _longest(setting: Setting) -> int:
    return int(max(levels_of(setting))) if setting["vary"] == "n" else setting.n


def _traced(setting: Setting) -> int:
    return stress.traced(setting["prompts"], _longest(setting))


def _risks_or_refusal(learner: Learner, *study: Any) -> stress.Risks | str:
    try:
        return stress.risks(learner, *study)
    except InputError as error:
        return str(error)


def data(setting: Setting) -> pd.DataFrame:
    """The columns of `risk_curve`, `df_se`, and `ratio` ± `ratio_se` to the reference's risk."""
    levels, compared = levels_of(setting), _compared(setting)
    learners, reference = compared.with_reference, compared.reference_name
    prompts = whole(setting["prompts"], "prompts", least=2)
    at = {value: stressed(setting, value) for value in levels}
    longest = _longest(setting)
    jobs = {
        (name, value): partial(
            _risks_or_refusal, learner, each.task, each.n, prompts, setting.seed, longest
        )
        for value, each in at.items()
        for name, learner in ({setting.name: setting.learner} | learners).items()  # for a draft
    }
    found = dict(zip(jobs, work.run_pieces(jobs.values()), strict=False))
    rows, notes = [], []
    for name in learners:
        own = {value: found[name, value] for value in levels if (name, value) in found}
        refused = {value: why for value, why in own.items() if isinstance(why, str)}
        if refused:
            why = next(iter(refused.values()))
            require(len(refused) < len(levels) or name != setting.name, why)
            values = listed(map(number, refused))
            notes.append(f"{name} has no risk at {setting['vary']} = {values}. {why}")
        for value, risks in own.items():
            best = found.get((reference, value))
            rows.append({"learner": name, "value": value} | _row(risks, best, setting))
    table = pd.DataFrame(rows, columns=[*COLUMNS, "df_se", "ratio", "ratio_se"])
    table.attrs["notes"] = notes
    return table


def _row(ours: stress.Risks | str, best: Any, setting: Setting) -> dict[str, float]:
    if isinstance(ours, str):
        return {}
    (risk, error), variance = mean_and_error(ours.risk), float(ours.variance.mean())
    row = {"risk": risk, "risk_se": error, "squared_bias": risk - variance, "variance": variance}
    if isinstance(best, stress.Risks) and best.risk.mean() > _rounding(setting):
        row["ratio"], row["ratio_se"] = ratio_and_error(ours.risk, best.risk)
    row["df"], row["df_se"] = mean_and_error(ours.df)
    return row


def _rounding(setting: Setting) -> float:
    """A risk under this is that of an exact answer."""
    return 1e-14 * setting.task.label_scale**2


def figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Every learner's risk; the chosen learner's squared bias and variance; and every df."""
    tables = {name: rows.sort_values("value") for name, rows in tables_of(data).items()}
    styles = Styles(setting.learners, _compared(setting).reference_name)
    marked, risks, dfs = {"mode": "lines+markers"}, list[Trace](), list[Trace]()
    for name, rows in tables.items():
        at, shown = rows.value.to_numpy(), rows.risk.where(rows.risk > _rounding(setting))
        bars = {"thickness": 2, "width": 0, "color": styles.colour(name)}
        for lines, mean, error in [(risks, shown, rows.risk_se), (dfs, rows.df, rows.df_se)]:
            error_y = bars | {"array": error.to_numpy()}
            lines.append(styles.line(at, mean.to_numpy(), name, error_y=error_y, **marked))
    own, parts = tables.get(setting.name, data[:0]), []
    for column, colour, symbol in [
        ("squared_bias", "#555555", "square"),
        ("variance", "#A8A8A8", "x"),
    ]:
        values = own[column].where(own[column] > _rounding(setting)).to_numpy()
        line = theme.line(own.value.to_numpy(), values, column.replace("_", " "), colour, **marked)
        parts.append(line | {"marker": {"symbol": symbol, "size": 8}})
    across, up = _value_axis(setting), _risk_axis(data, setting)
    most = 1.5 * _longest(setting)
    panels: list[Panel] = [
        (risks, across, up),
        (parts, across, up),
        (dfs, across, {"range": padded(np.append(data.df.dropna().clip(-most, most), 0), 0.06)}),
    ]
    titles = ["Risk", f"Its parts, for {theme.plain(setting.name)}", "df = tr J"]
    return side_by_side(
        panels, 300, 0.075, titles, shapes=_guides(setting, across), margin={"t": 62}, width=1000
    )


def _value_axis(setting: Setting) -> dict[str, Any]:
    levels = np.array(levels_of(setting), dtype=float)
    log = setting["vary"] not in ("x_shift", "outliers") and levels.min() > 0
    low, high = (np.log10 if log else np.asarray)([levels.min(), levels.max()])
    room = 0.06 * (high - low) or 0.5
    style = {"range": [low - room, high + room], "tickangle": 0, "zeroline": False}
    if log:
        places = np.linspace(low, high, 4)[:, None]
        ticks = np.unique(levels[np.abs(np.log10(levels) - places).argmin(1)])
        style |= {"type": "log", "tickvals": ticks, "tickformat": "~g"}
    return theme.axis(VARIED[setting["vary"]], **style)


def _risk_axis(data: pd.DataFrame, setting: Setting) -> dict[str, Any]:
    """It reaches a tenth of the least risk, so that the smaller part shows too."""
    risks = data.risk[data.risk > _rounding(setting)]
    low, high = np.log10([risks.min() / 10, 2 * risks.max()]) if len(risks) else (-1, 1)
    high = min(high, low + MOST_DECADES)
    decades = int(np.ceil((high - low) / 5))
    return {"type": "log", "range": [low, high], "dtick": decades, "tickformat": "~g"}


def _guides(setting: Setting, across: dict[str, Any]) -> list[dict[str, Any]]:
    """In each panel, the training range in grey, and a dotted line at the value `at`."""
    shapes, trained, log = [], training_range(setting), across.get("type") == "log"
    for axis in ("x", "x2", "x3"):
        if trained is not None and (trained[0] > 0 or not log):
            room = np.array([-0.025, 0.025]) * np.ptp(across["range"])  # so that one value shows
            x0, x1 = trained * 10**room if log else trained + room
            shapes.append(theme.shade(x0, x1, axis))
        if setting["at"] is not None:
            shapes.append(theme.rule("x", setting["at"]) | {"xref": axis})
    return shapes


def breaks(rows: pd.DataFrame, start: float) -> list[Any]:
    """The first row over twice the reference's risk, on each side of the value `start`."""
    broken = rows[rows.ratio > BROKEN].sort_values("value")
    above, below = broken[broken.value >= start][:1], broken[broken.value < start][-1:]
    if len(above) and above.value.iloc[0] == rows.value[rows.value >= start].min() == start:
        return list(above.itertuples())
    return [*above.itertuples(), *below.itertuples()]


def finding(data: pd.DataFrame, setting: Setting) -> str:
    reference, tables = _compared(setting).reference_name, tables_of(data.dropna(subset="risk"))
    judged = [name for name in setting.learners if name in tables]
    return " ".join(_verdict(name, tables[name], reference, setting) for name in judged)


def _verdict(name: str, rows: pd.DataFrame, reference: str, setting: Setting) -> str:
    vary, start, who = plain(setting["vary"]), unchanged(setting), plain(name)
    if name == reference or rows.ratio.isna().all():
        first, last = rows.loc[rows.value.idxmin()], rows.loc[rows.value.idxmax()]
        why = "There is no reference" if not reference else "The reference makes no error"
        return (
            f"{'It is the reference' if name == reference else why} here. The risk of {who} goes "
            f"from **{number(first.risk, 2)}** at {vary} = {number(first.value)} to "
            f"**{number(last.risk, 2)}** at {number(last.value)}."
        )
    twice, rows = f"twice the risk of {plain(reference)}", rows.dropna(subset="ratio")
    if found := breaks(rows, start):
        places = [f"**{vary} = {number(row.value)}** ({_times(row)})" for row in found]
        if found[0].value == start:
            words = f"{who} is already over {twice} at {places[0]}."
        else:
            words = f"Going out from {vary} = {number(start)}, {who} first passes {twice} at "
            words += f"{' and, the other way, at '.join(places)}."
    else:
        worst = rows.loc[rows.ratio.idxmax()]
        words = f"{who} **never passes** {twice} here: at most {_times(worst)}."
    if (best := rows.loc[rows.ratio.idxmin()]).ratio < 1 / BROKEN:
        words += f" At {vary} = {number(best.value)} it has only {_times(best)} that risk."
    return words


def _times(row: Any) -> str:
    return f"{plus_minus(row.ratio, row.ratio_se)} times"


def caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts, compared = setting["prompts"], _compared(setting)
    words = (
        f"**Curves.** Means of (ŷ − f)² at new x over {prompts} prompts and {stress.DRAWS} draws "
        f"of the noise, the same at every value, ± one standard error; df over "
        f"{counted(_traced(setting), 'prompt')}."
    )
    if setting["vary"] == "outliers":
        words += f" An outlier is moved by ±{number(OUTLIER_SIZES * setting.task.label_scale)}."
    if compared.reference is not None:
        words += f" The reference is {plain(short_label(compared.reference.label))} throughout."
    return words + " Grey is the training range." * (training_range(setting) is not None)


RISK_CURVE = View(
    "risk-curve",
    data,
    figure,
    finding,
    caption,
    options={"vary": "n", "levels": None, "prompts": PROMPTS, "at": None},
    ahead=("at",),
    jacobians=lambda setting: len(levels_of(setting)) * _traced(setting),
)
