"""Which heads matter? What is lost when they are switched off."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ... import work
from ...diagnostics import basic
from ...formatting import counted, fixed, listed, number, plus_minus
from ...mechanism.ablation import PROMPTS, Head, rank_heads, risks_without
from ...mechanism.activations import activations_of
from ...mechanism.interventions import WithoutHeads, checked_heads, head_name
from ..plots import kernels, theme
from ..setting import Setting
from ..view import View, arrays_of, tidy

MOST_RANKED = 32
OPTIONS = {"heads": None}  # (layer, head) pairs to switch off; by default the costliest head


def _ranked(setting: Setting) -> pd.DataFrame:
    prompts = setting.n, setting.noise, setting.seed, setting.task
    return work.run(rank_heads, setting.learner, *prompts)


def heads_off(setting: Setting, ranked: pd.DataFrame | None = None) -> list[Head]:
    if (heads := setting["heads"]) is None:
        heads = (_ranked(setting) if ranked is None else ranked)[["layer", "head"]][:1].to_numpy()
    return work.run(checked_heads, setting.learner, heads)


def _ranking(setting: Setting) -> pd.DataFrame:
    table = _ranked(setting).copy()
    table.attrs["off"] = [head_name(*head) for head in heads_off(setting, table)]
    return table


def _bars(table: pd.DataFrame, setting: Setting) -> go.Figure:
    rows = table.head(MOST_RANKED)
    names, off = list(map(head_name, rows.layer, rows["head"])), table.attrs["off"]
    bars = {
        "type": "bar",
        "x": names,
        "y": rows.cost.to_numpy(),
        "marker": {"color": [theme.VERMILION if name in off else theme.SKY for name in names]},
        "error_y": {"array": 2 * rows.cost_se.to_numpy(), "thickness": 2, "color": theme.BLACK},
        "hovertemplate": "%{x}: %{y:.3g}<extra></extra>",
    }
    return theme.figure(
        [bars],
        300,
        xaxis=theme.axis("head switched off", tickangle=-90 if len(rows) > 12 else 0),
        yaxis=theme.axis("rise in risk"),
        margin={"t": 10},
    )


def _clear(risks: Any) -> Any:
    """Whether a cost is beyond two standard errors, and beyond round-off."""
    return abs(risks["cost"]) > np.maximum(2 * risks["cost_se"], 1e-4 * risks["intact_risk"])


def _costliest(table: pd.DataFrame, setting: Setting) -> str:
    """It names the tallest bar, and says if that is within its error."""
    names, needed = (
        list(map(head_name, table.layer, table["head"])),
        _clear(table) & (table.cost > 0),
    )
    if not needed.any():
        return "**No single head clearly raises the risk** when it is switched off."
    top = table.iloc[0]
    doubt = f" That is within chance; the largest clear rise is for {names[needed.argmax()]}."
    return (
        f"**Switching off {names[0]} costs most**: the risk of {number(top.intact_risk)} rises by "
        f"**{plus_minus(top.cost, top.cost_se)}**.{'' if needed[0] else doubt} The rise is over "
        f"two standard errors for **{needed.sum()} of {counted(len(table), 'head')}**."
    )


def _bars_caption(table: pd.DataFrame, setting: Setting) -> str:
    return (
        f"L2H3 is the third head of layer 2. Risk is the mean of (ŷ − f)² on {PROMPTS} other "
        "prompts; the lines are two standard errors. Orange heads are switched off below."
    ) + (len(table) > MOST_RANKED) * f" These are the first {MOST_RANKED} of {len(table):,}."


def _without(setting: Setting) -> pd.DataFrame:
    learner, heads, prompt = setting.learner, heads_off(setting), setting.prompt
    pair = activations_of(learner).layers_alone(), WithoutHeads(learner, heads)
    before, after = work.run_all(partial(basic.jacobian, m, prompt.x, prompt.y) for m in pair)
    risks = work.run(
        risks_without, learner, [heads], setting.task, setting.n, setting.noise, setting.seed
    )
    matrices = {"all heads": before, "heads off": after, "change": after - before}
    query, label = np.indices(before.shape)
    data = tidy("weight", matrices, query=query, label=label)
    data.attrs = {"heads": [head_name(*head) for head in heads], **risks.iloc[0]}
    return data


def _heatmaps(data: pd.DataFrame, setting: Setting) -> go.Figure:
    return kernels.heatmaps(setting.prompt.x, arrays_of(data, "weight", -1, setting.n))


def _loss(data: pd.DataFrame, setting: Setting) -> str:
    risks, (before, after, _) = data.attrs, arrays_of(data, "weight", -1, setting.n).values()
    if not risks["heads"]:
        return ""
    verdict = "a clear rise" if risks["cost"] > 0 else "a clear fall"
    return (
        f"Without {listed(risks['heads'])}, df on this prompt goes from "
        f"**{fixed(before.trace(), 2)}** to **{fixed(after.trace(), 2)}**. The risk goes from "
        f"**{number(risks['intact_risk'])}** to **{number(risks['risk'])}**: "
        f"{verdict if _clear(risks) else 'no clear change'} "
        f"({plus_minus(risks['cost'], risks['cost_se'])})."
    )


HEAD_RANKING = View("head-ranking", _ranking, _bars, _costliest, _bars_caption, OPTIONS)
HEADS_OFF = View(
    "heads-off",
    _without,
    _heatmaps,
    _loss,
    f"Heads can stand in for each other, so try all of one layer at once. {kernels.CLIPPING}",
    OPTIONS,
)
