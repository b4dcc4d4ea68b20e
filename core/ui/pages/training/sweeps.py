"""Sections of the training page: the study of pool sizes, and any sweep that is served."""

import math
import zlib
from pathlib import Path

import pandas as pd
import streamlit as st

from ....assets import POOL_STUDY
from ....plots import pool as plots
from ....training.sweep import RESULTS, grid_columns, read_results
from ....training.sweep_file import read_sweep
from ....training.sweep_job import SCORES
from ... import figures, text, url


def show_pool_study() -> None:
    table, recipe = read_results(POOL_STUDY), read_sweep(POOL_STUDY / "sweep.toml")[0].recipe
    assert recipe is not None
    st.header("How many prompts does pretraining need?", anchor=False)
    text.prose(
        f"A small model (depth {recipe.model.depth}, width {recipe.model.width}, n = {recipe.n}) "
        f"trained for {recipe.steps:,} steps on a fixed pool of m prompts, with "
        f"{table.seed.nunique()} seeds a size. Bai et al. bound the gap between its losses on "
        "fresh prompts and on the pool, for L layers of M heads, widths D and D′, and a "
        "logarithmic factor ι."
    )
    st.latex(
        r"|L_{\text{test}} - L_{\text{train}}| \;\lesssim\; "
        r"B_y^2 \sqrt{\frac{L^2 (M D^2 + D D')\,\iota + \log(1/\xi)}{m}}"
    )
    code = (
        "# To train them again: smootherlab sweep checkpoints/pool/sweep.toml --out pool\n"
        "table = sl.pool_study()"
    )
    _show_gaps(table, "pool-study", code)


def show_sweep(folder: Path) -> None:
    table, name = read_results(folder), f"sweep-{zlib.crc32(bytes(folder)):08x}"
    code = f"table = pd.read_csv({str(folder / RESULTS)!r})"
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
        figures.show(
            plots.score_against(table, score, along, [key for key in varied if key != along]),
            name,
            table,
            code,
            "Faint points are single runs, and lines join their means over the seeds.",
        )
    if varied == ["pool"] and len(plots.by_pool(table)) > 1:
        _show_gaps(table, f"{name}-gaps", code)
    st.dataframe(table.drop(columns="model").dropna(axis=1, how="all"), hide_index=True)


def _show_gaps(table: pd.DataFrame, name: str, code: str) -> None:
    means, unseen = plots.by_pool(table), (table.gap <= 0).sum()
    caption = (
        "The bound's constant is unknown, so only its slope means anything: it is drawn as low as "
        "the mean gaps allow."
    )
    if means.test_floor.notna().all():
        caption += " In the gap, each loss is taken less the Bayes floor on its own prompts."
    if unseen:
        caption += f" {unseen} run(s) had a gap of 0 or less, which a log axis cannot show."
    figures.show(plots.gap_against_pool(table), name, table, code, caption, wide=True)
    slope, gaps = plots.slope(means.gap), means.gap
    words = (
        f"The mean gap goes from **{gaps.iloc[0]:.2g}** with {gaps.index[0]:,.0f} prompts to "
        f"**{gaps.iloc[-1]:.2g}** with {gaps.index[-1]:,.0f}."
    )
    if not math.isnan(slope):
        words += (
            f" Its slope on these axes is **{slope:.2f}**, "
            f"{'steeper' if slope < -0.5 else 'flatter'} than the bound's −0.5. The bound is a "
            "worst case over all weights, for ReLU attention, with an unknown constant."
        )
    text.finding(words)
