"""How well does each learner fit one prompt? Its df and risk, its bands, and leave-one-out."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics.summary import Summary
from ..formatting import fixed, listed, number, plus_minus, short_label
from ..notes import Note
from ..settings import require
from .one_prompt import SUMMARY_OPTIONS, rows_of, stacked, summaries
from .plots import theme
from .plots.panels import DAY, Styles, guide, side_by_side
from .setting import Setting
from .view import View, tables_of
from .words import plain

BAND = 2  # standard errors on each side

# column: its title, and what it measures. A column `name_error` holds the error of `name`.
QUANTITIES = {
    "df": ("df", "tr J"),
    "tuning_df": ("tuning df", "what choosing adds to df in SURE"),
    "df_variance": ("variance df", "tr JJ′"),
    "df_residual": ("residual df", "n − tr(2J − JJ′)"),
    "loss": ("true loss", "the mean of (ŷ − f)²"),
    "sure": ("SURE", "estimates the mean of (ŷ − f)²"),
    "training": ("training error", "RSS/n"),
    "gcv": ("GCV", "(RSS/n)/(1 − df/n)²"),
    "loo": ("LOO", "leave-one-out: the mean squared error of real refits"),
    "loo_shortcut": ("LOO shortcut", "the same from (y − ŷ)/(1 − leverage)"),
}


def _scores(setting: Setting) -> pd.DataFrame:
    """`attrs["remarks"]` holds the learners' notes, each with its kind."""
    found, notes = summaries(setting)
    # Without noise f is y, so the loss at the rows would reward any fit through the points.
    truth = setting.prompt.f if setting.given is None and setting.prompt.noise > 0 else None
    data = stacked({name: _row(summary, truth) for name, summary in found.items()}, notes)
    data.attrs["remarks"] = _remarks(found)
    return data


def _row(s: Summary, truth: np.ndarray | None) -> dict[str, object]:
    tuning, tuning_error = s.tuning_df or (np.nan, np.nan)
    return {
        "label": [s.label],
        "noise": s.noise,
        "df": s.df,
        "df_error": s.df_error,
        "tuning_df": tuning,
        "tuning_df_error": tuning_error,
        "df_variance": s.df_variance,
        "df_residual": s.df_residual,
        "loss": np.nan if truth is None else np.mean((s.fitted - truth[s.used]) ** 2),
        "sure": s.sure if s.noise > 0 else np.nan,
        "sure_error": s.sure_error,
        "training": s.training_error,
        "gcv": s.gcv,
        "loo": s.loo_error,
        "loo_shortcut": s.loo_shortcut_error,
    }


def _remarks(found: dict[str, Summary]) -> list[Note]:
    """Each note once, with the learners that it is about."""
    about: dict[Note, list[str]] = {}
    for name, summary in found.items():
        for note in (*summary.notes, *(Note(check, "check") for check in summary.checks)):
            about.setdefault(note, []).append(name)
    return [
        note
        if len(names) == len(found) or note.kind in ("training", "subsample", "tuning")
        else Note(f"{listed(names)}: {note}", note.kind)
        for note, names in about.items()
    ]


def _scores_table(data: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    """A row for each learner, or for one learner a row for each quantity."""
    shown = [name for name in QUANTITIES if data[name].notna().any()]
    cells = {name: [_written(row, name) for _, row in data.iterrows()] for name in shown}
    if len(data) == 1:
        rows = [(QUANTITIES[name][0], cells[name][0], QUANTITIES[name][1]) for name in shown]
        return pd.DataFrame(rows, columns=["quantity", "value", "meaning"])
    names = [  # with the setting that tuning gave it
        short_label(label if label.startswith(f"{name}:") else name)
        for name, label in zip(data.learner, data.label, strict=True)
    ]
    return pd.DataFrame({"learner": names} | {QUANTITIES[k][0]: v for k, v in cells.items()})


def _written(row: pd.Series, name: str) -> str:
    if (error := row.get(f"{name}_error", 0.0)) > 0:
        return plus_minus(row[name], error)
    return fixed(row[name], 2) if "df" in name else number(row[name])


def _least_error(data: pd.DataFrame, setting: Setting) -> str:
    known = data.loss.notna().any()
    errors = data.set_index("learner")["loss" if known else "loo"].dropna()
    if len(errors) < 2:
        return ""
    best = errors.index[errors <= errors.min() * 1.001 + 1e-12]
    return (
        f"On these rows the least {'true loss' if known else 'leave-one-out error'} is that of "
        f"{listed(f'**{plain(name)}**' for name in best)}."
    )


def _scores_caption(data: pd.DataFrame, setting: Setting) -> str:
    if data.sure.isna().all():
        return "GCV and leave-one-out (LOO) estimate the squared error at a new point."
    estimated = setting.given is not None and setting["sigma"] is None
    return (
        "SURE estimates the mean of (ŷ − f)², and ± is how far it tends to miss. It uses "
        f"σ = {number(data.noise.iloc[0], 4)}{', estimated from the data' if estimated else ''}. "
        "GCV and leave-one-out (LOO) estimate that mean plus σ²."
    )


def _bands(setting: Setting) -> pd.DataFrame:
    found, notes = summaries(setting)
    columns = {
        name: {"y": s.y, "fit": s.fitted, "standard_errors": s.standard_errors}
        if s.curve is None
        else vars(s.curve)
        for name, s in found.items()
    }
    return stacked(columns, notes)


def _bands_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    """Along x if it has one column; otherwise each fit against its label."""
    fits, prompt = tables_of(data), rows_of(setting)
    styles, size = Styles(fits, setting.reference_name), 8 if setting.n <= 300 else 4
    y_axis, unit = theme.axis(theme.plain(prompt.y_name)), DAY if prompt.dates[0] else 1
    below, above = [], []
    for name, rows in fits.items():
        fit, reach = rows.fit.to_numpy(), BAND * rows.standard_errors.to_numpy()
        if "x" in data:
            at = unit * rows.x.to_numpy()
            below.append(theme.band(at, fit - reach, fit + reach, styles.colour(name)))
            above.append(styles.line(at, fit, name))
        else:
            colour = theme.translucent(styles.colour(name), 0.35)
            bars = {"array": reach, "width": 0, "color": colour}
            below.append(styles.points(rows.y.to_numpy(), fit, name, size, error_y=bars))
    if "x" not in data:
        ends = [data.y.min(), data.y.max()]
        return side_by_side([([*below, guide(ends, ends, "equal")], y_axis, theme.axis("fit"))])
    some = slice(None, None, -(-setting.n // 4000))
    points = theme.points(unit * prompt.x[some, 0], prompt.y[some], "data", size=size)
    x_axis = theme.axis(theme.plain(prompt.x_names[0]), type="date" if unit > 1 else "linear")
    return side_by_side([([*below, points, *above], x_axis, y_axis)])


def _bands_caption(data: pd.DataFrame, setting: Setting) -> str:
    if data.standard_errors.isna().all():
        return "There are no standard errors, since σ is unknown."
    return (
        f"{'Bands' if 'x' in data else 'Bars'} are ±{BAND} standard errors, from the rows of J. "
        "They show what the noise does to a fit, and leave out its bias."
    )


def _refits(setting: Setting) -> pd.DataFrame:
    found, notes = summaries(setting)
    columns = {k: {"y": s.y, "refit": s.loo, "shortcut": s.loo_shortcut} for k, s in found.items()}
    data = stacked(columns, notes)
    require(
        (data.refit + data.shortcut).notna().any(),
        "No learner has both a refit and a shortcut here. Try more rows.",
    )
    return data


def _refits_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    styles = Styles(data.learner.unique(), setting.reference_name)
    marks = [
        styles.points((r.y - r.refit).to_numpy(), (r.y - r.shortcut).to_numpy(), name, opacity=0.7)
        for name, r in tables_of(data).items()
    ]
    ends = [(data.y - data.refit).min(), (data.y - data.refit).max()]
    axes = theme.axis("residual from a refit without the row"), theme.axis("(y − ŷ)/(1 − Jᵢᵢ)")
    return side_by_side([([*marks, guide(ends, ends, "equal")], *axes)])


SCORES = View(
    "scores",
    _scores,
    None,
    _least_error,
    _scores_caption,
    SUMMARY_OPTIONS,
    takes_rows=True,
    table=_scores_table,
)
BANDS = View(
    "bands",
    _bands,
    _bands_figure,
    caption=_bands_caption,
    options=SUMMARY_OPTIONS,
    takes_rows=True,
)
LEAVE_ONE_OUT = View(
    "leave-one-out",
    _refits,
    _refits_figure,
    caption="On the line, the shortcut is exact, as it is for least squares, Gaussian processes "
    "and kernels of fixed bandwidth.",
    options=SUMMARY_OPTIONS,
    takes_rows=True,
)
