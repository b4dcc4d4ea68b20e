"""Sections of the training page: the study of pool sizes, and any sweep that is served."""

import math
import zlib
from pathlib import Path

import pandas as pd
import streamlit as st

import smootherlab as sl

from ....assets import POOL_STUDY
from ....formatting import counted, fixed, number, plus_minus
from ....statistics import log_log_slope
from ....training.sweep import grid_columns, read_results
from ....training.sweep_file import read_sweep
from ....training.sweep_job import SCORES
from ....views.plots import pool as plots
from ... import figures, text, url
from ...calls import Call


def results(folder: str) -> pd.DataFrame:
    return read_results(Path(folder))


def show_pool_study() -> None:
    table, recipe = Call(sl.pool_study), read_sweep(POOL_STUDY / "sweep.toml")[0].recipe
    assert recipe is not None
    st.header("How many prompts does pretraining need?", anchor=False)
    _show_gaps(table, "pool-study")
    with st.expander("The experiment, and the bound"):
        text.prose(
            f"A small model (depth {recipe.model.depth}, width {recipe.model.width}, n = "
            f"{recipe.n}) is trained for {recipe.steps:,} steps on a fixed pool of m prompts, with "
            f"{table.result.seed.nunique()} seeds a size. Bai et al. bound the gap between its "
            "losses on fresh prompts and on the pool, for L layers of M heads, widths D and D′, "
            "labels within $B_y$ and a logarithmic factor ι, with probability 1 − ξ."
        )
        st.latex(
            r"|L_{\text{test}} - L_{\text{train}}| \;\lesssim\; "
            r"B_y^2 \sqrt{\frac{L^2 (M D^2 + D D')\,\iota + \log(1/\xi)}{m}}"
        )
        st.code("smootherlab sweep checkpoints/pool/sweep.toml --out pool", language="sh")


def show_sweep(folder: Path) -> None:
    name, reading = f"sweep-{zlib.crc32(bytes(folder)):08x}", Call(results, str(folder))
    table = reading.known(reading.run_here())  # never from a cache: the sweep may be running
    st.header(f"The sweep {text.plain(folder.resolve().name)}", anchor=False)
    missing = table.error.notna().sum()
    text.finding(
        f"{len(table) - missing} of its {len(table)} jobs are finished, and their models are in "
        "the learner picker."
        + (" The last column says what became of the rest." if missing else "")
    )
    settings = grid_columns(table)
    varied = [key for key in settings if key != "seed" and table[key].nunique() > 1]
    scores = [score for score in SCORES if table[score].notna().any()]
    if scores:
        left, right = st.columns(2)
        with left:
            score = url.select("Score", f"{name}-score", scores, scores[0])
        with right:
            along = url.select("Against", f"{name}-against", settings, (varied or settings)[0])
        figures.plot(
            name,
            Call(plots.score_against, reading, score, along, [k for k in varied if k != along]),
            reading,
            "Faint points are single runs, and lines join their means. A bar is one standard "
            "error: over the seeds, or with one seed over the prompts.",
        )
    if varied == ["pool"] and len(plots.by_pool(table)) > 1:
        _show_gaps(reading, f"{name}-gaps")
    st.dataframe(table.drop(columns="model").dropna(axis=1, how="all"), hide_index=True)


def _show_gaps(runs: Call[pd.DataFrame], name: str) -> None:
    means, unseen = plots.by_pool(runs.result), (runs.result.gap <= 0).sum()
    gaps = means.gap
    slope, error = log_log_slope(gaps.index, gaps, means.gap_se)
    words = (
        f"The mean gap between the losses on fresh prompts and on the pool goes from "
        f"**{number(gaps.iloc[0], 2)}** with {gaps.index[0]:,.0f} prompts to "
        f"**{number(gaps.iloc[-1], 2)}** with {gaps.index[-1]:,.0f}."
    )
    if not math.isnan(slope):
        shown = fixed(slope, 2) if math.isnan(error) else plus_minus(slope, error)
        words += f" Its slope on these axes is **{shown}**; that of the worst-case bound is −0.5."
    text.finding(words)
    caption = (
        "The bound's constant is unknown, so only its slope means anything: it is drawn as low as "
        "the mean gaps allow. A bar is one standard error over the seeds."
    )
    if means.test_floor.notna().all():
        caption += " In the gap, each loss is taken less the Bayes floor on its own prompts."
    if unseen:
        caption += f" A log axis cannot show the {counted(unseen, 'run')} with a gap of 0 or less."
    figures.plot(name, Call(plots.gap_against_pool, runs), runs, caption, wide=True)
