"""Inside a transformer: read-outs, attention, heads and probes. Only one part runs at a time."""

import streamlit as st

from smootherlab.mechanism.activations import why_closed
from smootherlab.ui import sidebar, text, url
from smootherlab.ui.pages.mechanism import heads as head_sections
from smootherlab.ui.pages.mechanism import layers as readout_section
from smootherlab.ui.pages.mechanism import probes as probe_section

PARTS = {
    "Layers": readout_section.show,
    "Attention": head_sections.show_attention,
    "Heads": head_sections.show_ablation,
    "Probes": probe_section.show,
}

st.title("How do the weights do it?", anchor=False)
view = sidebar.view()
if reason := why_closed(view.learner):
    st.info(text.plain(reason))
else:
    part = url.tabs(  # the instruments offer different layers, so each starts from its own
        "Instrument",
        "part",
        list(PARTS),
        "Layers",
        then=lambda new: url.choose(part=new, layer=None),
    )
    PARTS[part](view)
