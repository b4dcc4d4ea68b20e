"""What every page shares: the style, the URL, the progress bar and the display of errors."""

import logging
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from ..errors import InputError
from . import text, url
from .service import page_run
from .show.page import run_of_page

_STYLE, _PRESENTING, _CLICKER = (
    (Path(__file__).parent / name).read_text(encoding="utf-8")
    for name in ("style.css", "presenting.css", "clicker.js")
)


def run(page: StreamlitPage) -> None:
    st.set_page_config(
        page_title=f"{page.title} · smootherlab", layout="wide", initial_sidebar_state=250
    )
    url.begin(page.url_path)
    st.html(f"<style>{_STYLE}{_PRESENTING if text.presenting() else ''}</style>")
    if text.presenting():
        with st.container(key="clicker"):
            st.html(f"<script>{_CLICKER}</script>", unsafe_allow_javascript=True)
    bar = st.container(key="progress").empty()
    with st.sidebar:
        url.toggle("Presentation", "present", help="Larger type, and no prose.")
    try:
        with page_run(bar), run_of_page():
            page.run()
    except InputError as error:
        text.refusal(error)
    except Exception as error:
        logging.getLogger(__name__).error("The page failed: %r", error)
        st.error(
            f"This view failed ({text.plain(f'{type(error).__name__}: {error}')}). "
            "Try other settings, and please report it with this page's address."
        )
    url.end()
