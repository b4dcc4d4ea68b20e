"""Memorise or learn? Models trained on pools of M functions, between the pool's rule and ridge."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..assets import DIVERSITY, TRANSIENCE
from ..formatting import counted, fixed, number
from ..settings import require, unknown
from ..training.sweep import BY_STEP, read_results
from .plots import theme
from .plots.panels import Panel, guide, padded, side_by_side
from .setting import Setting
from .sweeps import varied_in
from .view import View

# df is measured on the pool's functions, and risk on new ones.
_SCORES = {"df": "own", "risk": "second"}
TRANSIENT = "first learns and then memorises"
_TITLES = ["df, on the pool's functions", "Risk, on new functions"]


def is_diversity_sweep(folder: Path) -> bool:
    table = read_results(folder)
    scored = "second_risk" in table and (folder / BY_STEP).is_file()
    return scored and set(varied_in(table)) <= {"functions"} <= set(table)


def runs_in(folder: Path) -> pd.DataFrame:
    """A row per run and snapshot: the model's df and risk, and those of both rules."""
    require(
        is_diversity_sweep(folder),
        f"{folder} is not a finished sweep over functions alone, scored on a second task. "
        "Start from checkpoints/diversity/sweep.toml.",
    )
    table = pd.read_csv(folder / BY_STEP)
    table["functions"] = pd.to_numeric(table.functions, errors="coerce")  # "none" has no pool
    table = table.dropna(subset="functions").astype({"functions": int})
    table["steps"] = table.groupby("job").step.transform("max")
    keys, parts = ["functions", "job", "steps", "step"], []
    for score, task in _SCORES.items():
        names = {name: name for name in (score, f"{score}_se")}
        names |= {f"own_rule_{score}": f"pool_{score}", f"second_rule_{score}": f"ridge_{score}"}
        rows = table[table.scored_on == task].set_index(keys)
        parts.append(rows.reindex(columns=list(names)).rename(columns=names))
    return pd.concat(parts, axis=1).reset_index()


def towards_ridge(rows: pd.DataFrame) -> pd.DataFrame:
    """From 0 at the pool's rule to 1 at ridge, by df and by the logarithm of the risk."""
    risks = np.log(rows[["risk", "pool_risk", "ridge_risk"]].clip(lower=1e-300))
    values, shares = pd.concat([rows[["df", "pool_df", "ridge_df"]], risks], axis=1), {}
    for score in _SCORES:
        ours, pool, ridge = (values[f"{whose}{score}"] for whose in ("", "pool_", "ridge_"))
        shares[score] = (ours - pool) / (ridge - pool)
    return pd.DataFrame(shares)


def nearer_to_ridge(rows: pd.DataFrame) -> pd.DataFrame:
    return towards_ridge(rows) > 1 / 2


def _finished(setting: Setting) -> pd.DataFrame:
    runs = runs_in(Path(setting["folder"] or DIVERSITY))
    _require_size(runs, setting)
    return runs[runs.step == runs.steps].drop(columns="step").reset_index(drop=True)


def _require_size(runs: pd.DataFrame, setting: Setting) -> None:
    if setting["functions"] not in (None, *runs.functions):
        raise unknown("size of pool", setting["functions"], map(str, runs.functions.unique()))


def by_size(data: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds."""
    return data.groupby("functions").mean(numeric_only=True)


def threshold(means: pd.DataFrame, score: str) -> tuple[int, int] | None:
    """The last M at which the model is nearer to the pool's rule, and the next M."""
    memorises = np.flatnonzero(~nearer_to_ridge(means)[score])
    if not len(memorises) or memorises[-1] == len(means) - 1:
        return None
    return int(means.index[memorises[-1]]), int(means.index[memorises[-1] + 1])


def _panels(
    models: dict[str, list[Any]], rules: pd.DataFrame, across: dict[str, Any], scale: pd.DataFrame
) -> list[Panel]:
    """`rules` is indexed by the horizontal axis. The vertical axes hold all of `scale`."""
    risks = scale[["risk", "pool_risk", "ridge_risk"]].clip(lower=1e-12).stack().to_numpy()
    dfs = np.append(scale[["df", "ridge_df"]].stack(), 0)
    axes: dict[str, dict[str, Any]] = {
        "df": {"range": padded(dfs, 0.06)},
        "risk": {"type": "log", "range": padded(np.log10(risks), 0.06), "dtick": 1},
    }
    at, panels = rules.index.to_numpy(), list[Panel]()
    for score in _SCORES:
        pool = theme.line(at, rules[f"pool_{score}"].to_numpy(), "the pool's rule")
        ridge = guide(at, rules[f"ridge_{score}"].to_numpy(), "ridge")
        panels.append(([*models[score], pool, ridge], across, axes[score]))
    return panels


def _by_size_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    means, shapes = by_size(data), []
    sizes, marks = means.index.to_numpy(), {"mode": "lines+markers"}
    models = {
        score: [
            theme.points(
                data.functions.to_numpy(), data[score].to_numpy(), "one run", theme.SKY, 11
            ),
            theme.line(sizes, means[score].to_numpy(), "model", theme.BLUE, **marks),
        ]
        for score in _SCORES
    }
    for score, axis in zip(_SCORES, ("x", "x2"), strict=True):
        if between := threshold(means, score):
            shapes.append(theme.shade(*between, axis))
        if setting["functions"] is not None:
            shapes.append(theme.rule("x", setting["functions"]) | {"xref": axis})
    across = theme.axis("functions in the pool, M", type="log", tickvals=sizes, tickformat="d")
    across |= {"range": padded(np.log10(sizes), 0.05), "tickangle": 0}
    return side_by_side(
        _panels(models, means, across, data), 320, titles=_TITLES, shapes=shapes, margin={"t": 62}
    )


def _thresholds(data: pd.DataFrame, setting: Setting) -> str:
    means, found = by_size(data), []
    for score in _SCORES:
        if between := threshold(means, score):
            found.append(f"between **M = {between[0]:,} and {between[1]:,}** by its {score}")
        else:
            side = (
                "below the least" if nearer_to_ridge(means)[score].all() else "above the greatest"
            )
            found.append(f"{side} M, if at all, by its {score}")
    words = f"The model turns from the pool's rule to ridge {', and '.join(found)}."
    if setting["functions"] is None:
        return words
    row = means.loc[setting["functions"]]
    return (
        f"{words} At M = {setting['functions']:,}, df is **{fixed(row.df)}** (the pool's rule "
        f"{fixed(row.pool_df)}, ridge {fixed(row.ridge_df)}), and the risk "
        f"**{number(row.risk, 2)}** ({number(row.pool_risk, 2)} and {number(row.ridge_risk, 2)})."
    )


def _by_size_caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"{counted(len(data), 'run')} of {data.steps.max():,} steps. The pool's rule is the best "
        "on the pool, and ridge on new functions. In the grey band the model turns to ridge."
    )


def _over_training(setting: Setting) -> pd.DataFrame:
    """The runs of one size; by default, the size that was trained longest."""
    folders = [Path(setting["folder"])] if setting["folder"] else [DIVERSITY, TRANSIENCE]
    runs = pd.concat(map(runs_in, folders), ignore_index=True)
    _require_size(runs, setting)
    size = setting["functions"] or runs.functions[runs.steps.idxmax()]
    return runs[runs.functions == size].reset_index(drop=True)


def _over_training_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    models: dict[str, list[Any]] = {score: [] for score in _SCORES}
    for (steps, _), run in data.groupby(["steps", "job"]):
        colour = theme.BLUE if steps == data.steps.min() else theme.VERMILION
        for score, lines in models.items():
            points = run.step.to_numpy(), run[score].to_numpy()
            lines.append(theme.line(*points, f"{steps:,} steps", colour, mode="lines+markers"))
    rules = data.groupby("step").mean(numeric_only=True)
    across = theme.axis("training step", type="log", dtick=1, tickformat=",d")
    return side_by_side(_panels(models, rules, across, data), 320, titles=_TITLES, margin={"t": 62})


def longest_run(data: pd.DataFrame) -> pd.DataFrame:
    """By step. Several seeds of that length are averaged."""
    return data[data.steps == data.steps.max()].groupby("step").mean(numeric_only=True)


def courses(run: pd.DataFrame) -> dict[str, str]:
    """By each score. A run is near a rule when it is within a third of the way to the other."""
    return {str(score): _course(shares) for score, shares in towards_ridge(run).items()}


def _course(shares: pd.Series) -> str:
    if shares.max() < 2 / 3:
        return "never comes near ridge"
    if shares.iloc[-1] <= 1 / 3:
        return TRANSIENT
    return "learns" if shares.iloc[-1] >= 2 / 3 else "learns, and then goes part of the way back"


def _transience(data: pd.DataFrame, setting: Setting) -> str:
    run = longest_run(data)
    best, last, course = run.loc[run.risk.idxmin()], run.iloc[-1], courses(run)
    by_risk = (
        "its risk agrees"
        if course["df"] == course["risk"]
        else f"by its risk it **{course['risk']}**"
    )
    words = f"At M = {data.functions[0]:,}, by its df the model **{course['df']}**; {by_risk}."
    ends = f"After {last.name:,} steps it has risk **{number(last.risk, 2)}**"
    ends += f" and df **{fixed(last.df)}**."
    if best.name == last.name:
        return f"{words} {ends}"
    return (
        f"{words} Its risk is least at step {best.name:,}: **{number(best.risk, 2)}**, with df "
        f"**{fixed(best.df)}**. {ends}"
    )


_SHARED: dict[str, Any] = {
    "options": {"folder": None, "functions": None},
    "ahead": ("functions",),
    "learners": (),
}
BY_SIZE = View("diversity", _finished, _by_size_figure, _thresholds, _by_size_caption, **_SHARED)
OVER_TRAINING = View(
    "transience",
    _over_training,
    _over_training_figure,
    _transience,
    "A line for each run, through its snapshots. The learning rate falls to 0 at a run's end.",
    **_SHARED,
)
