"""Controls whose values live in the URL, so that a link restores the view.

The URL holds only what a visitor chose, so a default may depend on other controls.
The parameters in `SHARED` follow the visitor from page to page; the rest belong to one page.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

SHARED = ("learner", "depth", "task", "noise", "n", "seed", "present")

T = TypeVar("T")
Number = TypeVar("Number", int, float)


def begin(page: str) -> None:
    """Follow a link that was just opened, and show the chosen values in the address bar."""
    state, incoming = st.session_state, st.query_params.to_dict()
    chosen = _chosen()
    state["url_fresh"] = not state.pop("url_edited", False)
    # After a control moved, the browser's address is one step behind.
    if state["url_fresh"] and incoming:
        chosen = incoming
    elif state.get("url_page") != page:
        chosen = {name: value for name, value in chosen.items() if name in SHARED}
    state["url_chosen"], state["url_page"] = chosen, page
    _publish()


def get(name: str) -> str | None:
    return _chosen().get(name)


def choose(**values: object) -> None:
    """Set parameters, from a callback or before `st.rerun`. None returns one to its default."""
    merged = _chosen() | {name: None if v is None else _text(v) for name, v in values.items()}
    st.session_state["url_chosen"] = {name: v for name, v in merged.items() if v is not None}
    st.session_state["url_edited"] = True


def link(page_file: str, label: str, **values: object) -> None:
    """A link to a page with exactly these parameters: `link("risk.py", "Risk", depth=2)`."""
    parameters = {"seed": 0, "present": get("present"), **values}
    st.page_link(
        page_file,
        label=label,
        icon=":material/arrow_forward:",
        query_params={name: _text(v) for name, v in parameters.items() if v is not None},
    )


def number(name: str, low: Number, high: Number, default: Number) -> Number:
    """A parameter without a control, held within its limits."""
    written = get(name)
    if written is None:
        return min(max(default, low), high)
    try:
        value = type(default)(written)
    except ValueError:
        value = None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return _instead(name, min(max(default, low), high))
    return value if low <= value <= high else _instead(name, min(max(value, low), high))


def slider(
    label: str, name: str, low: Number, high: Number, default: Number, step: Number, **options: Any
) -> Number:
    value = number(name, low, high, default)
    if low < high:
        st.slider(label, low, high, step=step, **_bound(name, value, options), **options)
    return value


def select_slider(label: str, name: str, choices: Sequence[T], default: T, **options: Any) -> T:
    value = _one_of(name, choices, default)
    if len(choices) > 1:
        st.select_slider(label, choices, **_bound(name, value, options), **options)
    return value


def select(label: str, name: str, choices: Sequence[T], default: T, **options: Any) -> T:
    """`then=` replaces what a change does: it gets the new value, and calls `choose`."""
    value = _one_of(name, choices, default)
    st.selectbox(label, choices, **_bound(name, value, options), **options)
    return value


def tabs(label: str, name: str, choices: Sequence[T], default: T, **options: Any) -> T:
    """A row of buttons. Unlike `st.tabs`, it lets a page compute only the part on show."""
    value = _one_of(name, choices, default)
    options.setdefault("label_visibility", "collapsed")
    st.segmented_control(label, choices, required=True, **_bound(name, value, options), **options)
    return value


def multiselect(
    label: str, name: str, choices: Sequence[T], default: Sequence[T], **options: Any
) -> list[T]:
    """Items are joined by `;` in the URL. With `accept_new_options`, any text is kept."""
    written, known = get(name), {_text(choice): choice for choice in choices}
    items = map(_text, default) if written is None else filter(None, written.split(";"))
    value: list[Any] = [
        known.get(item, item)
        for item in dict.fromkeys(items)
        if item in known or options.get("accept_new_options")
    ][: options.get("max_selections")]
    shown = [*choices, *(item for item in value if item not in choices)]
    st.multiselect(label, shown, **_bound(name, value, options), **options)
    return value


def toggle(label: str, name: str, default: bool = False, **options: Any) -> bool:
    value = default if get(name) is None else get(name) == "1"
    st.toggle(label, **_bound(name, value, options), **options)
    return value


def text_input(label: str, name: str, default: str = "", **options: Any) -> str:
    written = get(name)
    value = default if written is None else written
    st.text_input(label, **_bound(name, value, options), **options)
    return value


def mirror(
    widget: Callable[..., Any],
    label: str,
    name: str,
    value: T,
    then: Callable[[T], None],
    **options: Any,
) -> None:
    """A control that shows a value found elsewhere, and hands a change to `then`."""
    widget(label, **_bound(name, value, {"then": then}), **options)


def _chosen() -> dict[str, str]:
    chosen: dict[str, str] = st.session_state.get("url_chosen", {})
    return chosen


def _publish() -> None:
    if st.query_params.to_dict() != _chosen():
        st.query_params.from_dict(_chosen())


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ";".join(map(_text, value))
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _one_of(name: str, choices: Sequence[T], default: T) -> T:
    written = get(name)
    if written is None:
        return default
    found = [choice for choice in choices if _text(choice) == written]
    return found[0] if found else _instead(name, default)


def _instead(name: str, value: T) -> T:
    st.toast(
        f"The address asks for a value of `{name}` that this view cannot take, so it was reset."
    )
    st.session_state["url_chosen"] = _chosen() | {name: _text(value)}
    _publish()
    return value


def _bound(name: str, value: object, options: dict[str, Any]) -> dict[str, Any]:
    """The arguments that make a widget show `value` and write its changes to the URL."""
    key = f"control_{name}"
    then: Callable[[Any], None] = options.pop("then", lambda new: choose(**{name: new}))
    # Sending the browser the value that it just sent would pull back a slider still in motion.
    fresh = st.session_state.get("url_fresh", True)
    if fresh or key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: then(st.session_state[key])}
