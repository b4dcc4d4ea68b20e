"""Controls whose values live in the URL, so that a link restores the view.

The URL holds only what a visitor chose, so a default may depend on other controls.
The parameters in `SHARED` follow the visitor from page to page; the rest belong to one page,
which has them again when the visitor comes back by the menu.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

SHARED = ("learner", "depth", "task", "noise", "n", "seed", "present")
_RANGE = ("min_value", "max_value", "step", "options")

T = TypeVar("T")
Number = TypeVar("Number", int, float)


def begin(page: str) -> None:
    """Follow a link that was just opened, and show the chosen values in the address bar."""
    state, incoming = st.session_state, st.query_params.to_dict()
    chosen, before = _chosen(), state.get("url_page")
    kept = state.setdefault("url_kept", {})
    kept[before] = {name: value for name, value in chosen.items() if name not in SHARED}
    state.pop("url_stale", None)
    # After a control moved, the browser's address is one step behind, so it is not followed.
    state["url_fresh"] = not state.pop("url_edited", False)
    if state["url_fresh"] and (incoming or page == before):
        chosen = incoming
    elif page != before:
        shared = {name: value for name, value in chosen.items() if name in SHARED}
        chosen = shared | kept.get(page, {})
    state["url_chosen"], state["url_page"] = chosen, page
    # A run that was cut short may have changed some controls in the browser, or not.
    shown, sent = state.get("url_shown", {}), state.get("url_sent", {})
    state["url_shown"] = {key: form for key, form in shown.items() if sent.get(key, form) == form}
    state["url_sent"], state["url_sliders"] = {}, {}
    _publish()


def end() -> None:
    """The run is complete, so the browser shows the controls as this run sent them."""
    st.session_state["url_shown"] = dict(st.session_state["url_sent"])


def get(name: str) -> str | None:
    return _chosen().get(name)


def slider_values(name: str) -> Sequence[Any]:
    """The value at each position of a slider that this run has drawn; none if it has not."""
    values: Sequence[Any] = st.session_state["url_sliders"].get(name, ())
    return values


def choose(**values: object) -> None:
    """Set parameters, from a callback or before `st.rerun`. None returns one to its default."""
    merged = _chosen() | {name: None if v is None else _text(v) for name, v in values.items()}
    st.session_state["url_chosen"] = {name: v for name, v in merged.items() if v is not None}
    st.session_state["url_edited"] = True


def ignore_controls() -> None:
    """From a callback: the other controls' values that came with it are out of date."""
    st.session_state["url_stale"] = True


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
        return instead(name, min(max(default, low), high))
    return value if low <= value <= high else instead(name, min(max(value, low), high))


def slider(
    label: str, name: str, low: Number, high: Number, default: Number, step: Number, **options: Any
) -> Number:
    """`parameter=` is its name in the address, where that differs from its name in the views."""
    if parameter := options.pop("parameter", None):
        options["then"] = lambda new: choose(**{parameter: new})
    value = number(parameter or name, low, high, default)
    if low < high:
        if isinstance(value, float) and round(value / step, 6) % 1:  # a link may be more precise
            options["format"] = "%g"
        mirror(st.slider, label, name, value, min_value=low, max_value=high, step=step, **options)
    return value


def select_slider(label: str, name: str, choices: Sequence[T], default: T, **options: Any) -> T:
    value = _one_of(name, choices, default)
    if len(choices) > 1:
        mirror(st.select_slider, label, name, value, options=choices, **options)
    return value


def select(label: str, name: str, choices: Collection[T], default: T, **options: Any) -> T:
    value = _one_of(name, choices, default)
    mirror(st.selectbox, label, name, value, options=choices, **options)
    return value


def tabs(label: str, name: str, choices: Collection[T], default: T, **options: Any) -> T:
    """A row of buttons. Unlike `st.tabs`, it lets a page compute only the part on show."""
    value = _one_of(name, choices, default)
    options.setdefault("label_visibility", "collapsed")
    mirror(st.segmented_control, label, name, value, options=choices, required=True, **options)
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
    if written is not None and _text(value) != written:
        instead(name, value)
    mirror(st.multiselect, label, name, value, options=shown, **options)
    return value


def toggle(label: str, name: str, default: bool = False, **options: Any) -> bool:
    value = _one_of(name, (False, True), default)
    mirror(st.toggle, label, name, value, **options)
    return value


def text_input(label: str, name: str, default: str = "", **options: Any) -> str:
    written = get(name)
    value = default if written is None else written
    mirror(st.text_input, label, name, value, **options)
    return value


def _chosen() -> dict[str, str]:
    chosen: dict[str, str] = st.session_state.get("url_chosen", {})
    return chosen


def _publish() -> None:
    """After two quick changes, the address that came with the second may be out of date."""
    state = st.session_state
    last = _chosen() if state["url_fresh"] else state.get("url_published")
    if not st.query_params.to_dict() == last == _chosen():
        st.query_params.from_dict(_chosen())
    state["url_published"] = _chosen()


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ";".join(map(_text, value))
    if isinstance(value, bool):
        return str(int(value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _one_of(name: str, choices: Collection[T], default: T) -> T:
    written = get(name)
    if written is None:
        return default
    found = [choice for choice in choices if _text(choice) == written]
    return found[0] if found else instead(name, default)


def instead(name: str, value: T) -> T:
    """Replace a parameter that the view cannot take, and say so. None removes it."""
    st.toast(f"This view cannot take that value of `{name}`, so it was reset.")
    others = {other: text for other, text in _chosen().items() if other != name}
    st.session_state["url_chosen"] = others | ({} if value is None else {name: _text(value)})
    _publish()
    return value


def mirror(
    widget: Callable[..., Any],
    label: str,
    name: str,
    value: object,
    then: Callable[[Any], None] | None = None,
    resets: Sequence[str] = (),
    **form: Any,
) -> None:
    """Draw a widget that shows `value`. Its `options` may be a mapping, to their labels.

    A change is written to the URL, and returns the parameters `resets` to their defaults. Or else
    it is handed to `then`, which calls `choose`.
    """
    state, key = st.session_state, f"control_{name}"
    then = then or (lambda new: choose(**dict.fromkeys(resets) | {name: new}))
    if isinstance(labels := form.get("options"), Mapping):
        form |= {"options": list(labels), "format_func": labels.get}
    # With another range, the browser builds a new widget, which starts at its least value.
    state["url_sent"][key] = repr([label, *(form.get(part) for part in _RANGE)])
    rebuilt = state["url_shown"].get(key) != state["url_sent"][key]
    # Otherwise, sending the value that it just sent would pull back a slider still in motion.
    if rebuilt or state["url_fresh"] or key not in state or state[key] != value:
        state[key] = value
    if widget == st.select_slider:
        state["url_sliders"][name] = list(form["options"])
    elif widget == st.slider:
        low, high, step = form["min_value"], form["max_value"], form["step"]
        steps = range(math.ceil((high - low) / step - 1e-6) + 1)
        state["url_sliders"][name] = [min(round(low + k * step, 12), high) for k in steps]

    def changed() -> None:
        """A browser that has not yet heard of new options sends one of the old ones."""
        items = state[key] if isinstance(state[key], list) else [state[key]]
        known = "options" not in form or all(item in form["options"] for item in items)
        if (known or form.get("accept_new_options")) and not state.get("url_stale"):
            then(state[key])
        else:
            choose()  # its address is as old, and must not be followed either

    widget(label, key=key, on_change=changed, **form)
