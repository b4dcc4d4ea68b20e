"""Inside a transformer: read-outs, attention, heads and probes. Only one part runs at a time."""

import streamlit as st

from smootherlab.mechanism.activations import activations_of
from smootherlab.ui import sidebar, url
from smootherlab.ui.pages.mechanism import heads, layers, probes

PARTS = {
    "Layers": layers.show,
    "Attention": heads.show_attention,
    "Heads": heads.show_ablation,
    "Probes": probes.show,
}

st.title("How do the weights do it?", anchor=False)
view = sidebar.view()
if caveat := activations_of(view.learner).caveat:  # raises for a learner without layers
    st.caption(caveat)
part = url.tabs(  # the instruments offer different layers, so each starts from its own
    "Instrument", "part", list(PARTS), "Layers", then=lambda new: url.choose(part=new, layer=None)
)
PARTS[part](view)
