"""Start the dashboard with `streamlit run app.py`, or with the `smootherlab` command."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from smootherlab.ui.live.route import PLOTLY_ROUTE
from smootherlab.ui.service.visitors import Visitors
from smootherlab.ui.startup import lifespan

# With st.navigation in this file, deep links would bypass it until someone opened "/".
app = st.App(
    Path(__file__).resolve().parent / "pages" / "_main.py",
    lifespan=lifespan,
    routes=[PLOTLY_ROUTE],
    middleware=[Middleware(Visitors)],
)
