"""Fits with their bands, and leave-one-out beside its shortcut. Summaries come by name."""

import numpy as np
import plotly.graph_objects as go

from ...diagnostics.summary import Summary
from . import theme
from .panels import DAY, Styles, Trace, guide, side_by_side

BAND = 2  # standard errors on each side


def about_bands(summary: Summary) -> str:
    if not np.isfinite(summary.standard_errors).any():
        return "There are no standard errors, since σ is unknown."
    return (
        f"{'Bars' if summary.curve is None else 'Bands'} are ±{BAND} standard errors, from the "
        "rows of J. They show what the noise does to a fit, and leave out its bias."
    )


def fits(
    summaries: dict[str, Summary],
    reference: str | None = None,
    x_name: str = "x",
    y_name: str = "y",
    dates: bool = False,
) -> go.Figure:
    """Along x if it has one column; otherwise each fit against its label."""
    styles, first = Styles(summaries, reference), next(iter(summaries.values()))
    size = 8 if first.n <= 300 else 4
    if first.curve is None:
        marks = [
            styles.points(s.y, s.fitted, name, size, opacity=0.7)
            | {"error_y": {"array": BAND * s.standard_errors, "width": 0, "color": colour}}
            for name, s in summaries.items()
            for colour in [theme.translucent(styles.colour(name), 0.35)]
        ]
        ends = [first.y.min(), first.y.max()]
        axes = theme.axis(theme.plain(y_name)), theme.axis("fit")
        return side_by_side([([*marks, guide(ends, ends, "equal")], *axes)])
    unit = DAY if dates else 1
    bands: list[Trace] = []
    lines: list[Trace] = []
    for name, summary in summaries.items():
        if (curve := summary.curve) is not None:
            at, reach = unit * curve.x, BAND * curve.standard_errors
            bands.append(theme.band(at, curve.fit - reach, curve.fit + reach, styles.colour(name)))
            bands[-1]["name"] = theme.plain(name)
            lines.append(styles.line(at, curve.fit, name))
    data = theme.points(unit * first.x[:, 0], first.y, "data", size=size)
    x_axis = theme.axis(theme.plain(x_name), type="date" if dates else "linear")
    return side_by_side([([*bands, data, *lines], x_axis, theme.axis(theme.plain(y_name)))])


def leave_one_out(summaries: dict[str, Summary], reference: str | None = None) -> go.Figure:
    """Each row's residual from a real refit, against the shortcut's."""
    styles = Styles(summaries, reference)
    marks = [
        styles.points(s.y - s.loo, s.y - s.loo_shortcut, name, opacity=0.7)
        for name, s in summaries.items()
    ]
    residuals = np.concatenate([[0.0], *(s.y - s.loo for s in summaries.values())])
    ends = [np.nanmin(residuals), np.nanmax(residuals)]
    axes = theme.axis("residual from a refit without the row"), theme.axis("(y − ŷ)/(1 − Jᵢᵢ)")
    return side_by_side([([*marks, guide(ends, ends, "equal")], *axes)])
