"""Start the dashboard with `streamlit run app.py`, or with the `smootherlab` command."""

from pathlib import Path

import streamlit as st

from smootherlab.ui import startup

# With st.navigation in this file, deep links would bypass it until someone opened "/".
app = st.App(
    Path(__file__).resolve().parent / "pages" / "_main.py",
    lifespan=startup.lifespan,
    routes=startup.ROUTES,
    middleware=startup.MIDDLEWARE,
)
