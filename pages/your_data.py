"""Learners and classical smoothers on a sample or on the visitor's own table."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from smootherlab import work
from smootherlab.diagnostics.summary import Summary
from smootherlab.formatting import counted, listed
from smootherlab.notes import Note
from smootherlab.ui import picker, text, url
from smootherlab.ui.service import page_runner
from smootherlab.ui.show import show
from smootherlab.ui.your_data import controls, download, learners
from smootherlab.views.one_prompt import summaries
from smootherlab.views.scores import SCORES
from smootherlab.views.setting import Setting
from smootherlab.views.spectrum import SIDE_BY_SIDE
from smootherlab.views.your_data.effects import EFFECTS
from smootherlab.views.your_data.fitted import row_limit
from smootherlab.views.your_data.held_out import HELD_OUT, LEAST_ROWS
from smootherlab.views.your_data.single_rows import LEVERAGE, ROW_WEIGHTS

DETAILS = {"scores": "df, SURE and kernels", "leverage": "Leverage", "row": "What moves a row"}
QUICK_SECONDS = 5  # for n fits; a slower learner's J waits to be asked for


def fit(setting: Setting, chosen: controls.Chosen) -> Setting:
    """Returns the setting without the learners that refused the table."""
    curves = show(EFFECTS, setting, wide=len(chosen.data.x_names) > 2, rows_code=chosen.code)
    return replace(setting, learners={k: setting.learners[k] for k in curves.learner.dropna()})


def held_out(setting: Setting, chosen: controls.Chosen) -> DeltaGenerator:
    """Returns the room under its finding."""
    if setting.n < LEAST_ROWS:
        st.caption(f"With {LEAST_ROWS} rows or more, the learners are compared on held-out rows.")
        return st.container()
    st.subheader("How well does it predict new rows?", anchor=False)
    words, figure = st.columns(2, gap="medium")
    with figure, text.section():
        show(HELD_OUT, setting, finding=words, rows_code=chosen.code)
    return words


def details(setting: Setting, chosen: controls.Chosen) -> dict[str, Summary]:
    """Returns the summaries, if the part on show needed them."""
    n, networks = row_limit(setting), (m for m in setting.learners.values() if m.traits.trained_n)
    quick = len(chosen.data.x_names) == 1 and all(
        n * network.cost(n, 1).fit <= QUICK_SECONDS for network in networks
    )
    usual = "scores" if quick else "row"
    part = url.tabs("Detail", "detail", list(DETAILS), usual, format_func=DETAILS.get)
    if part == "row":
        one_row(setting, chosen)
        return {}
    view = SCORES if part == "scores" else LEVERAGE
    data = show(view, setting, finding=False, wide=True, rows_code=chosen.code)
    with work.using(page_runner("summaries")):
        found, _ = summaries(setting)
    if part == "scores":
        remarks(data.attrs["remarks"])
        several = len(setting.learners) > 1
        drawn = show(SIDE_BY_SIDE, setting, finding=False, wide=several, rows_code=chosen.code)
        download.offer_jacobians(drawn, setting, found)
    return found


def remarks(notes: list[Note]) -> None:
    for note in notes:
        if note.kind == "check":  # on a user's model, whose J may be wrong
            st.warning(text.plain(note))
    if others := [note for note in notes if note.kind not in ("check", "subsample")]:
        with st.expander(f"Read with care: {counted(len(others), 'note')}"):
            st.markdown("\n\n".join(map(text.plain, others)))


def one_row(setting: Setting, chosen: controls.Chosen) -> None:
    lines = chosen.data.rows.tolist()
    line = url.number("row", lines[0], lines[-1], lines[len(lines) // 2])
    form = {"min_value": lines[0], "max_value": lines[-1], "step": 1, "width": 240}
    label = "The row's line in the file"
    url.mirror(st.number_input, label, "row", line, lambda new: url.choose(row=new), **form)
    weights = show(ROW_WEIGHTS, setting.at(line=line), rows_code=chosen.code)
    with st.expander("The chosen row, then these rows"):
        st.dataframe(chosen.data.frame().loc[list(dict.fromkeys([line, *weights.line]))])


text.introduce(
    "How would it smooth your data?",
    "Upload or paste a table, or pick a sample. A trained smoother and its classical rivals fit "
    "it, and held-out rows tell which predicts best.",
)
if (chosen := controls.choose_table()) is not None:
    setting, found = fit(learners.choose(chosen.data), chosen), {}
    above_details = held_out(setting, chosen)
    st.subheader("How does it fit?", anchor=False)
    with text.section():
        found = details(setting, chosen)
    if rescaled := [
        name for name in setting.learners if picker.learner(name).traits.wants_rescaling
    ]:
        st.caption(
            f"Rescaled: {text.plain(listed(rescaled))}. A trained model sees the data in the "
            "range that it was made for. Results are in your units."
        )
    with above_details:
        download.offer_fits(chosen, setting, found)
