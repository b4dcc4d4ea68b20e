"""The way from one step of the tour to the next."""

from pathlib import Path

import streamlit as st

from ...views.tour.steps import MOTTO, STEPS, Step
from .. import text, url

KEPT = ("learner", "depth", "seed", "present")  # from step to step

_STYLE = (Path(__file__).parent / "tour.css").read_text(encoding="utf-8")


def current_step() -> Step:
    """Draw the row of buttons, and on the first step the ways into the other pages."""
    st.html(f"<style>{_STYLE}</style>")
    last = len(STEPS)
    number = url.number("step", 1, last, 1)
    with st.container(horizontal=True, vertical_alignment="center", key="tour-navigation"):
        where = f"Step {number} of {last}: {STEPS[number - 1].name}"
        st.markdown(f"**smootherlab** {MOTTO if number == 1 else where}", width="stretch")
        st.button(
            "Previous", key="previous", disabled=number == 1,
            on_click=_go_to, args=(number - 1,),
        )  # fmt: skip
        url.mirror(
            st.segmented_control, "Step", "step", number, _go_to,
            options=range(1, last + 1), required=True, label_visibility="collapsed",
        )  # fmt: skip
        st.button(
            "Next", key="next", type="primary", disabled=number == last,
            on_click=_go_to, args=(number + 1,),
        )  # fmt: skip
    if number == 1 and not text.presenting():
        _ways_in()
    return STEPS[number - 1]


def _go_to(number: int) -> None:
    """Each step starts from its own defaults, which are the ones that its words describe."""
    leaving = {name: None for name in st.query_params if name not in KEPT}
    url.choose(**(leaving | {"step": number}))


def _ways_in() -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="ways-in"):
        url.link("tour.py", "**Learn** on a ten-minute tour", step=2)
        st.page_link("kernels.py", label="**Explore** a learner", icon=":material/grid_on:")
        st.page_link("your_data.py", label="**Bring your own** data", icon=":material/table:")
        st.page_link(
            "your_checkpoint.py", label="**Bring your own** model", icon=":material/upload:"
        )
