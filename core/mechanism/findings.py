"""What the mechanism instruments found, in sentences computed from their tables."""

import numpy as np
import pandas as pd

from ..formatting import counted, fixed, listed, number, percent, plus_minus
from .interventions import head_name

NEAR = 0.25  # the share of J that a smoother may leave unexplained and still resemble it
EXACT = 0.05  # the share that may be unexplained where a layer is said to be its steps
STEADY = 0.8  # R² of a straight line through the counts by layer
CLEAR = 3.0  # standard errors; more than two, since the best of several layers is reported
ALGORITHMS = {
    "gradient descent": ("gradient_steps", "gradient_unexplained"),
    "Newton's iteration": ("newton_iterations", "newton_unexplained"),
}


def progress(rows: pd.DataFrame, model_risk: float) -> str:
    """For the rows of one kind of read-out."""
    first, last = rows.iloc[0], rows.iloc[-1]
    close = rows.layer[rows.risk <= 2 * model_risk]
    reached = f"Layer **{close.iloc[0]}** is the first" if len(close) else "No layer shown is"
    course = (
        f"From layer {first.layer} to {last.layer}, risk goes from **{number(first.risk)}** to "
        f"**{number(last.risk)}**, and df from **{fixed(first.df)}** to **{fixed(last.df)}**."
        if len(rows) > 1
        else f"Its risk is **{number(first.risk)}**, and its df **{fixed(first.df)}**."
    )
    return (
        f"{reached} within twice the whole model's risk of {number(model_risk)}, by the "
        f"{first.kind} read-out. {course} Fitted to shuffled answers, the best layer has risk "
        f"{number(rows.shuffled_risk.min())}."
    )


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
            f"share of J left unexplained is {percent(exact.gradient_unexplained.max())}.{others}"
        )
    if len(rows) < 3:
        return "**Too few layers have a count** to say which algorithm the depth resembles."
    details, alike = [], []
    for name, (count, unexplained) in ALGORITHMS.items():
        # A trained model may spend its first layer on making features.
        left, slope = rows[unexplained].iloc[1:], _steady_rise(rows.layer, rows[count])
        course = (
            "does not rise steadily" if slope is None else f"rises by {number(slope, 2)} a layer"
        )
        alike += [name] if left.max() < NEAR and slope is not None else []
        details.append(
            f"{name} leaves {percent(left.min())} to {percent(left.max())} of J unexplained, "
            f"and its count {course}"
        )
    verdict = {
        0: "The depth resembles neither algorithm",
        1: f"The depth resembles {''.join(alike)}",
        2: "The depth resembles both algorithms, so this does not tell them apart",
    }[len(alike)]
    return (
        f"**{verdict}** on this prompt. After layer {rows.layer.iloc[0]}, {'; '.join(details)}. "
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


def attention(table: pd.DataFrame) -> str:
    known = table.dropna(subset="correlation")
    if known.empty:
        return "No correlation is defined: J, or every head's attention, is the same at all rows."
    best = known.loc[known.correlation.abs().idxmax()]
    return (
        f"The head most like this row of J is {head_name(int(best.layer), int(best['head']))}, "
        f"with r = **{fixed(best.correlation, 2)}**. Over the {counted(len(known), 'head')} whose "
        f"attention varies, the median |r| is **{fixed(known.correlation.abs().median(), 2)}**."
    )


def _clear(table: pd.DataFrame) -> pd.Series:
    """Whether each cost is beyond two standard errors, and beyond round-off."""
    return table.cost.abs() > np.maximum(2 * table.cost_se, 1e-4 * table.intact_risk)


def ranking(table: pd.DataFrame) -> str:
    needed = table[_clear(table) & (table.cost > 0)]
    if needed.empty:
        return "**No single head clearly raises the risk** when it is switched off."
    top, name = needed.iloc[0], head_name(needed.layer.iloc[0], needed["head"].iloc[0])
    return (
        f"**Switching off {name} costs most**: the risk of {number(top.intact_risk)} rises by "
        f"**{plus_minus(top.cost, top.cost_se)}**. The rise is over two standard errors for "
        f"**{len(needed)} of {counted(len(table), 'head')}**."
    )


def ablation(table: pd.DataFrame, heads: list[str], df_before: float, df_after: float) -> str:
    """For the one row of `risks_without` these heads."""
    row = table.iloc[0]
    verdict = "a clear rise" if row.cost > 0 else "a clear fall"
    return (
        f"Without {listed(heads)}, df on this prompt goes from **{fixed(df_before, 2)}** to "
        f"**{fixed(df_after, 2)}**. The risk goes from **{number(row.intact_risk)}** to "
        f"**{number(row.risk)}**: {verdict if _clear(table).iloc[0] else 'no clear change'} "
        f"({plus_minus(row.cost, row.cost_se)})."
    )


def probe(table: pd.DataFrame, target: str, measure: str) -> str:
    best = table.loc[table.score.idxmax()]
    clear = best.score - best.shuffled > CLEAR * np.hypot(best.score_se, best.shuffled_se)
    verdict = "can be read" if clear else "cannot be read clearly"
    embedding = table.score[table.layer == 0]
    start = f" The embedding alone scores {fixed(embedding.iloc[0], 2)}." if len(embedding) else ""
    return (
        f"**The {target} {verdict}.** The best layer is {best.layer:.0f}, with held-out {measure} "
        f"**{plus_minus(best.score, best.score_se)}**, against "
        f"{plus_minus(best.shuffled, best.shuffled_se)} for shuffled labels.{start}"
    )


def push(table: pd.DataFrame) -> str:
    ends = table[table.amount == table.amount.max()].set_index("direction")
    ours, error = ends.contrast["probe"], ends.contrast_se["probe"]
    others = ends.contrast.drop("probe").abs()
    if abs(ours) <= 2 * error or abs(ours) < 0.005:
        verdict = "The push has no clear effect on df"
    elif abs(ours) <= 2 * others.max():
        verdict = "The push moves df, but not clearly more than a random one does"
    else:
        verdict = f"The push {'raises' if ours > 0 else 'lowers'} df, well beyond random ones"
    return (
        f"**{verdict}.** From the most negative push to the most positive, df changes by "
        f"**{plus_minus(ours, error)}**. The largest change along "
        f"{len(others)} random directions of the same length is {number(others.max(), 2)}."
    )
