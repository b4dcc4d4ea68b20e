"""Which table the page shows: a sample, or the visitor's upload or pasted text."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property

import streamlit as st

from ...errors import InputError
from ...serving import OPTIONS
from ...tables import Reading
from ...tables.grid import MAX_MEGABYTES
from ...tables.samples import SAMPLES, Sample
from .. import service, url

OWN, PASTED = "own", "pasted.txt"
OF_COLUMNS = ("x", "y", "sigma", "row")  # the parameters that a change of columns resets
OF_FIT = ("learners", "lead", "level", "detail")
OF_TABLE = (*OF_COLUMNS, *(field.name for field in fields(Reading)))


@dataclass(frozen=True)
class Source:
    """A visitor's own table stays in their session, so it survives a visit to other pages."""

    name: str
    content: bytes
    sample: Sample | None = None

    @cached_property
    def mark(self) -> str:
        """The address holds it, so that its choices return with this file and no other."""
        return hashlib.sha256(self.content).hexdigest()[:8]


@dataclass(frozen=True)
class Option:
    """The address holds its code. A control is redrawn only if its value changes, label and all."""

    code: str
    label: str

    def __str__(self) -> str:
        return self.code


def label_of(option: Option) -> str:
    return option.label


def choose_source() -> Source:
    own: Source | None = st.session_state.get("own_table")
    options = [Option(name, f"{name} (sample)") for name in SAMPLES]
    if own or _is_lost():
        options.insert(0, Option(OWN, own.name if own else "your table (not here)"))
    name = url.select(
        "Table", "table", options, options[0], format_func=label_of, then=_switch_to
    ).code
    if OPTIONS.read_only:
        st.caption("This server takes no uploads.")
    else:
        _own_table_controls(own)
    if name != OWN:
        return Source(name, SAMPLES[name].path.read_bytes(), SAMPLES[name])
    if own is None:
        raise InputError(
            "This address is for an uploaded or pasted table, which lasts for one visit and is "
            "gone after a reload. Give it again in the sidebar, and your choices return. Or pick "
            "a sample under Table."
        )
    if url.get("mark") not in (None, own.mark):
        st.button("Start afresh", on_click=_take, args=(own,))
        raise InputError(
            f"This address holds the choices for an earlier table than {own.name}. Go forward in "
            "your browser, or press Start afresh in the sidebar."
        )
    service.keep_private()
    return own


def _own_table_controls(own: Source | None) -> None:
    st.file_uploader(
        "Upload CSV, TSV or a workbook",
        key=_uploader_key(),
        max_upload_size=MAX_MEGABYTES,
        on_change=lambda: _take(_uploaded() or _pasted()),
    )
    with st.expander("Or paste a table"):
        st.text_area(
            "Pasted table",
            key="table_text",
            placeholder="x\ty\n1\t2.3\n2\t2.9",
            label_visibility="collapsed",
            on_change=lambda: _take(_pasted() or _uploaded()),
        )
    place = st.empty()  # so that the controls below keep their positions
    if own:
        place.button(
            "Remove my table",
            key="table_remove",
            icon=":material/delete:",
            type="tertiary",
            on_click=_remove,
        )


def _is_lost() -> bool:
    lost = url.get("table") == OWN and st.session_state.get("own_table") is None
    return lost and not OPTIONS.read_only


def _uploader_key() -> str:
    """Only a new key empties an uploader."""
    return f"table_file{st.session_state.get('tables_removed', '')}"


def _uploaded() -> Source | None:
    file = st.session_state.get(_uploader_key())
    return None if file is None else Source(file.name, file.getvalue())


def _pasted() -> Source | None:
    pasted = st.session_state.get("table_text", "")
    return Source(PASTED, pasted.encode(errors="replace")) if pasted.strip() else None


def _take(source: Source | None) -> None:
    """The control that changed comes first; once it is emptied, the other's table returns."""
    state = st.session_state
    returning = source is not None and _is_lost() and url.get("mark") in (None, source.mark)
    follows_another = state.get("had_own_table") or _is_lost()
    state["own_table"], state["had_own_table"] = source, True
    state.pop("opened_table", None)
    held, state["table_upload"] = state.get("table_upload"), state.get(_uploader_key())
    if held is not None and held != state["table_upload"]:
        service.discard(held)
    url.ignore_controls()  # a file that replaces another takes two runs, both with the old values
    service.forget(service.current_token())
    if source and returning:
        url.choose(table=OWN, mark=source.mark)
    else:
        _switch_to(OWN if source else None)
        url.choose(**dict.fromkeys(OF_FIT if source and follows_another else ()))


def _remove() -> None:
    state = st.session_state
    state["tables_removed"], state["table_text"] = state.get("tables_removed", 0) + 1, ""
    _take(None)


def _switch_to(table: Option | str | None) -> None:
    own: Source | None = st.session_state.get("own_table")
    mark = own.mark if own and str(table) == OWN else None
    url.choose(table=table, mark=mark, **dict.fromkeys(OF_TABLE))
