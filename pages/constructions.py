"""Transformers built by hand: step through one, or measure its guarantee."""

import streamlit as st

from smootherlab.ui import text, url
from smootherlab.ui.pages.constructions import controls as construction_controls
from smootherlab.ui.pages.constructions import guarantees as construction_guarantees
from smootherlab.ui.pages.constructions import sections
from smootherlab.ui.pages.constructions import selection as construction_selection

text.introduce(
    "Can a transformer run gradient descent?",
    "These weights are written by formula, never trained. Move through the layers, and watch "
    "the slot w follow the plain algorithm. Then raise the rate or the conditioning.",
    r"h_i \leftarrow h_i + \tfrac1T \textstyle\sum_{m,j} "
    r"\sigma(\langle Q_m h_i, K_m h_j\rangle)\, V_m h_j, \qquad "
    r"h_i \leftarrow h_i + W_2\, \sigma(W_1 h_i)",
)
choice = construction_controls.choose()
views = {"layers": "Step through the layers", "guarantees": "Measure the guarantees"}

if url.tabs("View", "view", list(views), "layers", format_func=views.get) == "guarantees":
    construction_guarantees.show(choice.kind, choice.seed)
else:
    with st.container(), text.section():
        run, surface = sections.unroll(choice)
        layer, step = sections.chosen_layer(run)
        left, right = st.columns([3, 2])
        with left:
            sections.show_stream(choice, run, layer)
        with right:
            sections.show_path(choice, run, surface, step)
        with st.container():
            sections.state_limits(choice, run, surface)
        sections.show_error_and_df(choice, run, step)
        construction_selection.show(choice, run)
        sections.show_matrices(choice, run, layer)
    sections.link_to_limits()
