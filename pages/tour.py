import streamlit as st

st.title("What kind of statistician is a transformer?")
