"""Streamlit controls and caches."""
