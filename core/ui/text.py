"""Prose, findings and refusals on a page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ..errors import InputError
from ..views.words import plain
from . import url
from .service.limits import TooCostly


def presenting() -> bool:
    return url.get("present") == "1"


def introduce(title: str, what_to_look_at: str) -> None:
    st.title(title, anchor=False)
    prose(what_to_look_at)


def prose(markdown: str) -> None:
    """Explanation, which presentation mode hides."""
    if not presenting():
        st.markdown(markdown)


def finding(markdown: str) -> None:
    """A statement computed from the numbers shown. It stays in presentation mode."""
    st.markdown(markdown)


def refusal(error: InputError) -> None:
    st.warning(plain(error))
    if isinstance(error, TooCostly) and error.code:
        st.code(error.code, language="python")


def left_out(name: str, error: InputError) -> None:
    """One learner of several refused, and the page goes on without it."""
    st.warning(plain(f"{name} is left out. {error}"))


@contextmanager
def section() -> Iterator[None]:
    """A part of a page that may refuse its input without ending the page."""
    try:
        yield
    except InputError as error:
        refusal(error)
