"""The one component that draws every figure. Its scripts are in `live/`."""

from collections.abc import Mapping
from typing import Any

import streamlit as st
from plotly.offline import get_plotlyjs_version

FOLDER = "smootherlab-live"
PLOTLY_FILE = f"plotly-{get_plotlyjs_version()}.min.js"

_LOADER = f"""
const live = await import(new URL("{FOLDER}/live.js", location.href));
export default (component) => live.mount(component, "{PLOTLY_FILE}");
"""


def mount(kind: str, name: str, data: Mapping[str, Any], **options: Any) -> None:
    """`kind` is one of those in live.js."""
    component = st.components.v2.component("smootherlab_live", js=_LOADER, isolate_styles=False)
    component(key=f"live-{kind}-{name}", data={"kind": kind, "name": name, **data}, **options)
