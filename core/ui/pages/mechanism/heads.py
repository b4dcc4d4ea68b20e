"""Where the heads look, and what is lost without them."""

import math
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import smootherlab as sl

from ....diagnostics.kernel import entries
from ....inputs import Array
from ....learners.base import Learner
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.ablation import PROMPTS, QUERIES, Head, risks_without
from ....mechanism.activations import anatomy
from ....mechanism.attention import Attention
from ....mechanism.interventions import head_name
from ....tasks import Prompt
from ....views.plots.kernels import CLIPPING, heatmaps
from ... import figures, live, text, url
from ...calls import Call, script
from ...service.compute import compute
from ...service.limits import require_within_limits
from ...view import View

MOST_AHEAD = 64  # layers; past it, the browser asks for one at a time


def attention_at(learner: Learner, prompt: Prompt, query: list[float]) -> Attention:
    return sl.attention(learner, prompt.x, prompt.y, [query])


def rows_of_layer(found: Attention, layer: int) -> pd.DataFrame:
    weights = found.weights[found.table.layer == layer, 0]
    heads = {f"head {head}": row for head, row in enumerate(weights, 1)}
    return pd.DataFrame({"x": found.x[:, 0], "J": found.jacobian[0]} | heads)


def table_of(found: Attention) -> pd.DataFrame:
    return found.table


def kernels_without(learner: Learner, heads: list[Head], prompt: Prompt) -> dict[str, Array]:
    pair = learner, sl.without_heads(learner, heads)
    before, after = (sl.jacobian(model, prompt.x, prompt.y) for model in pair)
    return {"all heads": before, "heads off": after, "change": after - before}


def draw_kernels(prompt: Prompt, matrices: dict[str, Array]) -> go.Figure:
    return heatmaps(prompt.x, matrices)


def show_attention(view: View) -> None:
    answer = st.container()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        found = Call(attention_at, view.learner, view.sample, _query(view))
        heads = found.result.table.layer.value_counts(sort=False)
        layers = heads.index.tolist()
        layer = url.select_slider("Layer", "layer", layers, layers[0])
        live.play("layer")
    with answer:
        text.finding(findings.attention(found.result.table))
    caption = (
        "Attention says where a head looks; J says which labels move the prediction. Each is "
        "divided by its largest entry, and any start token is left out."
    )
    if heads.max() > plots.MOST_HEADS:
        caption += f" A layer shows at most {plots.MOST_HEADS} heads, those most like J."
    follows: dict[str, Any] = {"ahead" if len(layers) <= MOST_AHEAD else "asked": {"layer": layer}}
    live.plot(
        "attention",
        lambda layer: Call(plots.heads_beside_influence, found, layer),
        Call(rows_of_layer, found, layer),
        caption,
        wide=True,
        **follows,
    )
    text.prose(
        "Attention is never negative, and it ignores what a head copies and what later layers do "
        "with that. So a head can matter without looking like J."
    )
    with st.expander("Every head's correlation with J"):
        st.latex(r"r = \operatorname{corr}_j\,(\text{attention to row } j,\; J_{qj})")
        table = Call(table_of, found)
        figures.plot(
            "correlations",
            Call(plots.correlations, table),
            table,
            "A head is blank if it attends to all rows alike, or if J is constant.",
            wide=True,
        )


def _query(view: View) -> list[float]:
    if view.task.d > 1:
        row = url.slider("Query at the x of row", "row", 0, view.n - 1, 0, 1)
        return list(view.prompt.x[row].tolist())
    low, high = view.task.x_range
    digits = 2 - math.floor(math.log10(high - low))
    low, middle, high = (round(value, digits) + 0.0 for value in (low, (low + high) / 2, high))
    return [url.slider("Query", "query", low, high, middle, 10.0**-digits)]


def show_ablation(view: View) -> None:
    parts = compute(anatomy, view.learner, view.task.d)
    named = {head_name(*head): head for head in parts.every_head}
    setting = view.n, view.noise, view.seed
    ranked, usual = Call(sl.rank_heads, view.learner, *setting, view.task), list(named)[:1]
    top, affordable = st.container(), False
    with top, text.section():
        seconds = parts.pass_cost(view.n, QUERIES)[0]
        require_within_limits((seconds, 0), script(table=ranked), times=PROMPTS * len(named))
        usual, affordable = [head_name(*ranked.result[["layer", "head"]].iloc[0])], True
    chosen = url.multiselect("Heads to switch off together", "heads", list(named), usual)
    if affordable:
        with top:
            _show_ranking(ranked, chosen)
    heads = sorted(named[name] for name in chosen)
    matrices = Call(kernels_without, view.learner, heads, view.sample)
    cost = parts.pass_cost(view.n, 1)
    require_within_limits(cost, script(kernels=matrices), times=3 * view.n + 2 * PROMPTS)
    if heads:
        risks = compute(risks_without, view.learner, [heads], view.task, *setting)
        before, after = (matrices.result[name].trace() for name in ("all heads", "heads off"))
        text.finding(findings.ablation(risks, chosen, before, after))
    figures.plot(
        "heads-off",
        Call(draw_kernels, view.sample, matrices),
        Call(entries, matrices),
        f"Heads can stand in for each other, so try all of one layer at once. {CLIPPING}",
        wide=True,
    )
    text.prose(
        "A head that is switched off writes nothing. The model never trained without it, so harm "
        "shows that the head is used, not what it computes."
    )


def _show_ranking(ranked: Call[pd.DataFrame], chosen: list[str]) -> None:
    count = len(ranked.result)
    text.finding(findings.ranking(ranked.result))
    figures.plot(
        "head-ranking",
        Call(plots.ranking, ranked, chosen),
        ranked,
        f"L2H3 is the third head of layer 2. Risk is the mean of (ŷ − f)² on {PROMPTS} other "
        "prompts; the lines are two standard errors. Orange heads are switched off below."
        + f" These are the first {plots.MOST_RANKED} of {count:,}."
        * (count > plots.MOST_RANKED),
        wide=True,
    )
