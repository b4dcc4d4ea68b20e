"""Learners and classical smoothers on a sample or on the visitor's own table."""

import streamlit as st

from smootherlab.ui import text
from smootherlab.ui.pages.your_data import answer, controls, details, download, preview
from smootherlab.ui.pages.your_data import fits as table_fits

text.introduce(
    "How would it smooth your data?",
    "Upload or paste a table, or pick a sample. A trained smoother and its classical rivals fit "
    "it, and held-out rows tell which predicts best.",
)
if (chosen := controls.choose_table()) is not None:
    controls.describe(chosen)
    if chosen.source.sample is None:
        preview.show(chosen.table, chosen.data)
    fits = answer.show_fit(table_fits.choose_learners(chosen))
    answer.show_held_out(fits)
    above_details = st.container()
    summaries = details.show(fits)
    with above_details:
        download.offer_fits(fits, summaries)
