"""The mechanism page's parts on heads: where they look, and what is lost without them."""

import numpy as np
import pandas as pd
import streamlit as st

from ....diagnostics.kernel import entries
from ....inputs import Array
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.ablation import ablation
from ....mechanism.anatomy import anatomy
from ....mechanism.attention import attention
from ....mechanism.interventions import head_name
from ....plots import kernels as kernel_plots
from ... import exports, figures, text, url
from ...service.compute import compute
from ...view import View
from ..kernels import reach


def show_attention(view: View) -> None:
    text.prose(
        "Attention says where a head looks; J says which labels move the prediction. Attention "
        "is never negative, and ignores what the head copies and what later layers do with it."
    )
    st.latex(r"r = \operatorname{corr}_j\,(\text{attention from the query to row } j,\; J_{qj})")
    left, right = st.columns(2)
    with left:
        query, query_code = _query(view)
    found = compute(attention, view.learner, view.prompt.x, view.prompt.y, query)
    layers = [int(layer) for layer in found.table.layer.unique()]
    with right:
        layer = url.select_slider("Layer", "layer", layers, layers[0])
    weights = found.weights[found.table.layer == layer, 0]
    code = f"{view.code}\nfound = sl.attention(learner, prompt.x, prompt.y, {query_code})\n"
    caption = "Each row of weights is divided by its largest. Any start token is left out."
    if len(weights) > plots.MOST_HEADS:
        caption += f" These are the {plots.MOST_HEADS} of {len(weights)} heads most like J."
    figures.show(
        plots.heads_beside_influence(found, layer),
        "attention",
        lambda: pd.DataFrame(
            {"x": view.prompt.x[:, 0], "J": found.jacobian[0]}
            | {f"head {head}": row for head, row in enumerate(weights, 1)}
        ),
        code + f"weights = found.weights[found.table.layer == {layer}, 0]\n"
        "heads = {f'head {head}': row for head, row in enumerate(weights, 1)}\n"
        "table = pd.DataFrame({'x': prompt.x[:, 0], 'J': found.jacobian[0]} | heads)",
        caption,
        wide=True,
    )
    text.finding(findings.attention(found.table))
    figures.show(
        plots.correlations(found.table),
        "correlations",
        found.table,
        code + "table = found.table",
        "Every head's correlation with this row of J. A blank head attends to all rows alike.",
        wide=True,
    )


def _query(view: View) -> tuple[Array, str]:
    """The chosen query (1, d), and Python for it."""
    if view.task.d == 1:
        at = url.slider("Query", "query", -reach(view), reach(view), 0.0, 0.01)
        return np.array([[at]]), f"[{at}]"
    row = url.slider("Query at the x of row", "row", 0, view.n - 1, 0, 1)
    return view.prompt.x[[row]], f"prompt.x[[{row}]]"


def show_ablation(view: View) -> None:
    text.prose(
        "A head that is switched off attends to nothing, so it writes nothing. L2H3 is the third "
        "head of layer 2. The model never trained without it, so harm shows that the head is "
        "used, not what it computes."
    )
    st.latex(r"\text{risk} = \mathbb E\,(\hat y(x) - f(x))^2 \text{ at a fresh } x")
    parts = compute(anatomy, view.learner, view.task.d)
    named = {head_name(*head): head for head in parts.every_head}
    chosen = url.multiselect("Heads to switch off", "heads", list(named), list(named)[:1])
    heads = sorted(named[name] for name in chosen)
    found = compute(ablation, view.learner, heads, view.task, view.n, view.noise, view.seed)
    text.finding(findings.ablation(found.table, found.scored_on))
    matrices = {"all heads": found.intact, "heads off": found.ablated}
    matrices["change"] = found.ablated - found.intact
    figures.show(
        kernel_plots.heatmaps(found.prompt.x, matrices),
        "heads-off",
        lambda: entries(matrices),
        f"{view.code}\nablated = sl.without_heads(learner, {heads})\n"
        "before, after = (sl.jacobian(m, prompt.x, prompt.y) for m in (learner, ablated))\n"
        "kernels = {'all heads': before, 'heads off': after, 'change': after - before}\n"
        + exports.entries_code(view.n)
        + f"\nprompts = dict(task={str(view.task)!r}, prompts={found.scored_on}, n={view.n}, "
        f"noise={view.noise}, seed={view.seed})\n"
        "risks = [sl.evaluate(m, **prompts).risk.mean() for m in (learner, ablated)]",
        f"Try every head of one layer at once. {kernel_plots.CLIPPING}",
        wide=True,
    )
