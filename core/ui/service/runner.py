"""Send the jobs of `work` to the workers, on behalf of a visit."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from .compute import compute_requests


class Superseded(Exception):
    """The visitor has asked for something newer in the same slot."""


@dataclass
class Visit:
    shown: dict[str, Any] = field(default_factory=dict)  # the views on its page, by name


_VISITS: dict[str, Visit] = {}


def current_token() -> str:
    """The secret of the visit whose page is running."""
    token: str = st.session_state.setdefault("visit_token", secrets.token_urlsafe())
    _VISITS.setdefault(token, Visit())
    return token


def visit_of(token: str) -> Visit | None:
    return _VISITS.get(token)


@dataclass
class Runner:
    token: str
    slot: str
    patience: float | None = None
    ahead: bool = False
    unfinished: bool = False

    def __call__(self, jobs: Sequence[partial[Any]], *, draft: bool) -> list[Any]:
        return compute_requests([(job.func, job.args, job.keywords) for job in jobs])


def page_runner(slot: str, patience: float | None = None) -> Runner:
    return Runner(current_token(), slot, patience)


def remembered(token: str, key: bytes, build: Callable[[], str]) -> str:
    return build()
