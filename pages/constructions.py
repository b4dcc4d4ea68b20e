"""Transformers built by hand: step through one, or measure its guarantee."""

import streamlit as st

from smootherlab.ui import text, url
from smootherlab.ui.pages.constructions import controls, guarantees, layers

VIEWS = {"layers": "Step through the layers", "guarantees": "Measure the guarantees"}

text.introduce(
    "Can a transformer run gradient descent?",
    "These weights are written by formula, never trained. Play the layers, then raise the rate.",
)
choice = controls.choose()

if url.tabs("View", "view", list(VIEWS), "layers", format_func=VIEWS.get) == "guarantees":
    guarantees.show(choice.kind, choice.seed)
else:
    with st.container(), text.section():
        layers.show(choice)
    layers.link_to_limits()
