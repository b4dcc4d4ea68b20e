"""The mechanism page's first part: the estimator after each layer."""

import numpy as np
import streamlit as st

from ....diagnostics.kernel import entries
from ....mechanism import figures as plots
from ....mechanism import findings
from ....mechanism.anatomy import anatomy, spread
from ....mechanism.by_layer import Readouts, readouts
from ....mechanism.readout import KINDS, Kind
from ....plots import kernels as kernel_plots
from ... import exports, figures, picker, text, url
from ...service.compute import compute
from ...view import View

MOST_KERNELS = 4
CLASSIFIER = " These smoothers are for the squared loss, so expect a classifier to match neither."


def show(view: View) -> None:
    text.prose(
        "Stop after layer ℓ, and read a prediction from the query's hidden state h, alone or "
        "times the features φ of its x. Each read-out has a kernel: watch it change with depth."
    )
    st.latex(
        r"\text{linear: } \hat y = a^\top h_\ell + c \qquad "
        r"\text{bilinear: } \hat y = h_\ell^\top A\,\varphi(x) + a^\top\varphi(x)"
    )
    parts = compute(anatomy, view.learner, view.task.d)
    last = parts.depth
    if parts.quick_depth < parts.depth:
        last = url.slider("Read as far as layer", "last", 1, parts.depth, parts.quick_depth, 1)
    layers = spread(last)
    found = compute(readouts, view.learner, view.task, view.n, view.noise, view.seed, layers=layers)
    code = (
        f"found = sl.readouts({picker.code(view.name)}, n={view.n}, noise={view.noise}, "
        f"seed={view.seed}, task={str(view.task)!r}, layers={layers})\n"
    )
    kind = _show_kernels(found, code)
    rows, code = found.table[found.table.kind == kind], code + "table = found.table"
    figures.show(
        plots.layer_curves(found),
        "readouts",
        found.table,
        code,
        f"Fitted to the model's own final answers on {found.fitted_on} prompts. Risk is on "
        f"{found.scored_on} others, with bars of two standard errors; df is on this prompt.",
        wide=True,
    )
    text.finding(findings.progress(rows, found.model_risk))
    figures.show(
        plots.nearest_algorithms(found.table),
        "algorithms",
        found.table,
        code,
        f"Both algorithms solve ridge regression on φ(x), which here is {found.basis}; gradient "
        f"descent at rate {found.rate:.3g}. A read-out may rescale what it reads, so each "
        "smoother is matched to J up to one gain. Triangles: no count is nearer than the limit."
        + (CLASSIFIER if view.task.binary else ""),
        wide=True,
    )
    text.finding(findings.resemblance(rows))
    if not view.name.startswith("constructed-ridge"):
        url.link(
            "mechanism.py",
            "Check the instrument on the constructed ridge, where layer ℓ is ℓ gradient steps",
            learner="constructed-ridge",
        )


def _show_kernels(found: Readouts, code: str) -> Kind:
    every = [int(layer) for layer in found.table.layer.unique()]
    places = np.geomspace(1, len(every), MOST_KERNELS).round().astype(int)
    usual = every if len(every) <= MOST_KERNELS else [every[i - 1] for i in dict.fromkeys(places)]
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = url.tabs("Read-out", "readout", KINDS, "bilinear")
        layers = url.multiselect(
            "Layers",
            "layers",
            every,
            usual,
            max_selections=MOST_KERNELS,
            format_func="layer {}".format,
            label_visibility="collapsed",
        )
    matrices = {f"layer {layer}": found.kernels[layer, kind] for layer in sorted(layers)}
    matrices["whole model"] = found.model_kernel
    figures.show(
        kernel_plots.heatmaps(found.prompt.x, matrices),
        "layer-kernels",
        lambda: entries(matrices),
        code
        + f"kernels = {{f'layer {{k}}': found.kernels[k, {kind!r}] for k in {sorted(layers)}}}\n"
        "kernels['whole model'] = found.model_kernel\n" + exports.entries_code(len(found.prompt.y)),
        f"J of the {kind} read-outs on this prompt. {kernel_plots.CLIPPING}",
        wide=True,
    )
    return kind
