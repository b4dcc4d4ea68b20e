"""Is each layer a step of an algorithm? The read-outs' filters, and their nearest counts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics.algorithms import Reading
from ...formatting import counted, number, percent, share
from ...mechanism.iterations import factors_after
from ...mechanism.readouts import whole_filter
from ..plots import theme
from ..plots.panels import Panel, padded, side_by_side
from ..setting import Setting
from ..spectral_filter import CURVES
from ..view import View
from .layers import OPTIONS, STYLES, WHOLE, by_kind, chosen_layers, reading_of, table_of
from .marks import TITLED, layer_axis, marked

NEAR = 0.25  # the share of J that a smoother may leave unexplained and still resemble it
EXACT = 0.05  # the share that may be unexplained where a layer is said to be its steps
AS_NEAR = 1.25  # two shares within this ratio do not separate two algorithms
STEADY = 0.8  # R² of a straight line through the counts by layer
# family: its name in a sentence, one of its steps, and its columns in the read-outs' table
ALGORITHMS = {
    "gradient-descent": ("gradient descent", "gradient step", "gradient", "gradient_steps"),
    "newton": ("Newton's method", "Newton step", "newton", "newton_iterations"),
}


def _filters(setting: Setting) -> pd.DataFrame:
    """The factors of each layer, of the whole model, and of the algorithms nearest to one layer."""
    rough: partial[Any] = partial(whole_filter, setting.learner, setting.task, setting.prompt)
    (found,) = work.run_pieces([reading_of(setting)], rough)
    if isinstance(found, Reading):
        whole = {"series": WHOLE, "eigenvalue": found.eigenvalues, "factor": found.factors}
        return pd.DataFrame(whole)
    kind, a = setting["readout"], found.eigenvalues
    layer = (chosen_layers(setting, setting["layer"]) or [found.table.layer.max()])[0]
    series = {f"layer {at}": factors for (at, of), factors in found.factors.items() if of == kind}
    series[WHOLE] = found.model_factors
    row = found.table.set_index(["layer", "kind"]).loc[layer, kind]
    nearest = {}
    for algorithm in found.algorithms:
        *_, prefix, count = ALGORITHMS[algorithm.name]
        if not np.isnan(row[count]):
            series[algorithm.name] = row[f"{prefix}_gain"] * factors_after(algorithm, row[count], a)
            nearest[algorithm.name] = row[count], row[f"{prefix}_unexplained"]
    columns = {"series": np.repeat(list(series), len(a)), "eigenvalue": np.tile(a, len(series))}
    data = pd.DataFrame(columns | {"factor": np.concatenate(list(series.values()))})
    data.attrs = {"layer": layer, "nearest": nearest, "basis": str(found.basis), "rate": found.rate}
    return data


def _filters_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    names, chosen = data.series.unique(), f"layer {data.attrs.get('layer')}"
    series = dict(zip(names, data.factor.to_numpy().reshape(len(names), -1), strict=True))
    a, layers = data.eigenvalue.to_numpy()[: len(series[WHOLE])], names[: list(names).index(WHOLE)]
    traces = [
        theme.line(a, series[name], "other layers", "#C8C8C8", showlegend=name == layers[0])
        for name in layers
    ]
    traces.append(theme.line(a, series[WHOLE], WHOLE))
    for family in ALGORITHMS:  # drawn even if empty, so that the legend holds still
        name, line = CURVES[family]
        style = {"width": theme.LINE_WIDTH, **line}
        traces.append(theme.line(a, series.get(family, a * np.nan), name) | {"line": style})
    if chosen in series:  # a draft has only the whole model
        traces.append(marked(a, series[chosen], chosen, theme.BLUE, "circle"))
    shown = np.concatenate([[0.0, 1.0], *(series[name] for name in (*layers, WHOLE))])
    decades = np.log10(a[0] / a[-1])
    ticks = {"dtick": "D2" if decades < 2 else np.ceil(decades / 6)} if decades > 0.7 else {}
    return theme.figure(
        traces,
        360,
        xaxis=theme.axis("eigenvalue a of Φ′Φ/n", type="log", **ticks),
        yaxis=theme.axis("factor u′Ju", range=padded(shown, 0.06)),
    )


def _steps(family: str, count: float) -> str:
    return "converged ridge" if np.isinf(count) else counted(int(count), ALGORITHMS[family][1])


def _nearest_filter(data: pd.DataFrame, setting: Setting) -> str:
    layer, nearest = data.attrs["layer"], data.attrs["nearest"]
    if not nearest:
        return f"**No count of steps can be read at layer {layer}.**"
    phrases = {_steps(family, count): left for family, (count, left) in nearest.items()}
    (best, left), *others = sorted(phrases.items(), key=lambda pair: pair[1])
    beside = "".join(f", against {share(value)} for {name}" for name, value in others)
    if left > NEAR:
        start = f"**Neither algorithm fits layer {layer} well.** The nearest is {best}"
    elif others and others[0][1] < AS_NEAR * left:
        tied = f"**Layer {layer} is as near to {best} as to {others[0][0]}**"
        return f"{tied}, with {share(left)} and {share(others[0][1])} of J unexplained."
    else:
        start = f"**Layer {layer} is nearest to {best}**"
    return f"{start}, with {share(left)} of J unexplained{beside}."


def _filters_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"A point for each principal direction u of Φ, which here is {data.attrs['basis']}. "
        f"A factor of 1 fits that direction fully. Descent has rate {number(data.attrs['rate'])}, "
        "and both algorithms are scaled to the layer. Play the layers, and watch the left end."
    )


def _counts(table: pd.DataFrame, setting: Setting) -> go.Figure:
    """The nearest count of each algorithm by layer, and how much of J it leaves unexplained."""
    layers, every = layer_axis(table.layer), table.layer.unique()
    panels: list[Panel] = []
    for column in ("gradient_steps", "newton_iterations"):
        finite = table[column][np.isfinite(table[column])]
        top = 1.15 * max(finite.max() if len(finite) else 0, every.max()) + 1
        traces = [*by_kind(table, column), theme.line(every, every, "one a layer")]
        for kind, rows in table[np.isinf(table[column])].groupby("kind"):
            height = np.full(len(rows), top * (1.08 if kind == "linear" else 1))
            mark = theme.points(rows.layer.to_numpy(), height, "converged", STYLES[kind][0], 13)
            mark["marker"]["symbol"] = "triangle-up"
            traces.append(mark | {"hoverinfo": "x+name"})
        panels.append((traces, layers, theme.axis(column.split("_")[1], rangemode="tozero")))
    newton = [
        trace | {"line": trace["line"] | {"dash": "dot"}, "mode": "lines", "showlegend": False}
        for trace in by_kind(table, "newton_unexplained")
    ]
    shares = theme.axis("share of J", tickformat="~%", range=[-0.03, 1.03])
    left = [*by_kind(table, "gradient_unexplained"), *newton]
    titles = ["Nearest gradient descent", "Nearest Newton iteration", "Unexplained (Newton dotted)"]
    return side_by_side([*panels, (left, layers, shares)], 340, 0.11, titles, margin=TITLED)


def resemblance(rows: pd.DataFrame) -> str:
    """Which algorithm the depth resembles, for the rows of one kind of read-out."""
    rows = rows.dropna(subset="gradient_steps")
    if rows.empty:
        return (
            "**No count can be read here.** Either the kernels hold no part of these smoothers, "
            "or there is one feature, and all counts then give one kernel up to the gain."
        )
    exact = rows[rows.gradient_steps == rows.layer]
    if len(exact) >= max(2, len(rows) / 2) and exact.gradient_unexplained.max() < EXACT:
        others = "".join(
            f" Layer {row.layer} is nearest to "
            + (f"{row.gradient_steps:.0f}." if row.gradient_steps < np.inf else "the limit.")
            for row in rows.drop(exact.index).itertuples()
        )
        return (
            f"**Layer ℓ is ℓ gradient steps** at {len(exact)} of {len(rows)} layers. The largest "
            f"share of J left unexplained is {share(exact.gradient_unexplained.max())}.{others}"
        )
    if len(rows) < 3:
        return "**Too few layers have a count** to say which algorithm the depth resembles."
    details, near, steady = [], {}, []
    for name, _, prefix, count in ALGORITHMS.values():
        # A trained model may spend its first layer on making features.
        left, slope = rows[f"{prefix}_unexplained"].iloc[1:], _steady_rise(rows.layer, rows[count])
        if left.max() < NEAR:
            near[name] = left.mean()
            steady += [] if slope is None else [name]
        course = f"rises by {number(slope, 2)} a layer" if slope else "does not rise steadily"
        details.append(
            f"{name} leaves {share(left.min())} to {share(left.max())} of J unexplained, "
            f"and its count {course}"
        )
    unfinished = np.isfinite(rows[["gradient_steps", "newton_iterations"]]).any(axis=1)
    converged = rows.layer[rows.layer > rows.layer[unfinished].to_numpy().max(initial=0)]
    if len(steady) == 1 and near[steady[0]] <= min(near.values()):
        verdict = f"The depth resembles {steady[0]}"
    elif steady:
        verdict = "Descent and Newton's method cannot be told apart"
    elif near and len(converged):
        verdict = f"With no steady count of steps, it reaches ridge by layer {converged.iloc[0]}"
    else:
        verdict = "The depth resembles neither algorithm"
    return (
        f"**{verdict}** on this prompt.\n\nPast layer {rows.layer.iloc[0]}, {'; '.join(details)}. "
        f"Resemblance means under {percent(NEAR)} unexplained, and a count that never falls and is "
        f"nearly linear in the layer (R² of {STEADY} or more)."
    )


def _steady_rise(layers: pd.Series, counts: pd.Series) -> float | None:
    """The slope of the counts against the layer, until they converge, if the rise is steady."""
    finite = np.isfinite(counts)
    if not counts.is_monotonic_increasing or counts[finite].nunique() < 3:
        return None
    layers, counts = layers[finite], counts[finite]
    return np.polyfit(layers, counts, 1)[0] if layers.corr(counts) ** 2 >= STEADY else None


def _counts_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Both algorithms solve ridge regression on Φ, which here is {table.attrs['basis']}. "
        f"Gradient descent has rate {number(table.attrs['rate'])}. A read-out may rescale what it "
        "reads, so each smoother is matched to J up to one gain. A triangle marks a layer that is "
        "nearest to the converged fit."
    ) + setting.task.binary * (
        " These smoothers are for the squared loss, so expect a classifier to match neither."
    )


LAYER_FILTERS = View(
    "layer-filters",
    _filters,
    _filters_figure,
    _nearest_filter,
    _filters_caption,
    OPTIONS | {"layer": None},
    ahead=("layer",),
)
LAYER_ALGORITHMS = View(
    "layer-algorithms",
    table_of,
    _counts,
    lambda table, setting: resemblance(table[table.kind == setting["readout"]]),
    _counts_caption,
    OPTIONS,
)
