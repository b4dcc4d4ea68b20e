"""What else does a fit depend on? Near rows, the order of the rows, and choices that J misses."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..diagnostics import basic, traces
from ..diagnostics.budget import LEAST_FITS, plan
from ..diagnostics.covariance import CovarianceDf, by_refits
from ..diagnostics.kernel import NEAR, locality
from ..diagnostics.noise import noise_of_coded
from ..diagnostics.order import OrderSensitivity, order_sensitivity
from ..encoding import Encoding
from ..errors import InputError
from ..formatting import listed, number, percent, plus_minus
from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Checkable
from .one_prompt import each, from_jacobians, jacobians, noise_of, stacked, thinned
from .plots import theme
from .plots.panels import Styles, guide, side_by_side
from .setting import Setting
from .view import View, tables_of
from .words import plain

DRAWS, SHUFFLES, PRODUCTS = 48, 8, 24


def _locality_on(
    learner: Learner, x: Array, y: Array, jacobian: Array, subsets: bool, seed: int
) -> pd.DataFrame:
    """On nested random subsets of the rows, and then on all."""
    n, order, found = len(y), traces.stream(seed).permutation(len(y)), {}
    for length in (n // 4, n // 2):
        if subsets and length >= 10 and not learner.capability(Checkable):
            rows = np.sort(order[:length])
            with suppress(InputError):  # too few rows for this learner
                found[length] = locality(x[rows], basic.jacobian(learner, x[rows], y[rows]))
    found[n] = locality(x, jacobian)
    return pd.concat(
        pd.DataFrame({"n": length, "nearest": one.fractions, "share": one.shares})
        for length, one in found.items()
    )


def _locality(setting: Setting) -> pd.DataFrame:
    found, notes = from_jacobians(_locality_on, setting, setting["subsets"], setting.seed)
    return stacked({name: frame.to_dict("list") for name, frame in found.items()}, notes)


def near_by_length(rows: pd.DataFrame) -> dict[int, float]:
    """One learner's share on the nearest tenth. It rises with n if the learner localises."""
    return {n: float(np.interp(NEAR, part.nearest, part.share)) for n, part in rows.groupby("n")}


def _locality_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    styles, shares, growth = Styles(data.learner.unique(), setting.reference_name), [], []
    for name, rows in tables_of(data).items():
        whole, near = rows[rows.n == rows.n.max()], near_by_length(rows)
        shares.append(styles.line(whole.nearest.to_numpy(), whole.share.to_numpy(), name))
        growth.append(styles.line(list(near), list(near.values()), name, mode="lines+markers"))
    axis = partial(theme.axis, tickformat=".0%", range=[0, 1.03])
    shares.append(guide([0, 1], [0, 1], "a plain average"))
    lengths = theme.axis("context length n", tickvals=sorted(data.n.unique()))
    panels = [
        (shares, axis("nearest rows, as a share of all"), axis("share of |J| on them")),
        (growth, lengths, axis("share on the nearest tenth")),
    ]
    return side_by_side(panels, gap=0.12)


def _nearest_tenth(data: pd.DataFrame, setting: Setting) -> str:
    near = {name: near_by_length(rows)[rows.n.max()] for name, rows in tables_of(data).items()}
    shares = [f"{plain(k)} **{percent(share)}**" for k, share in near.items() if share >= 0]
    return f"The share of |J| on the nearest tenth of the rows: {', '.join(shares)}." * bool(shares)


def _order_on(learner: Learner, x: Array, y: Array, seed: int) -> OrderSensitivity:
    fits = plan(learner, len(y), d=x.shape[1]).fits
    affordable = 0 if learner.capability(Checkable) else 2 * fits // len(y)
    return order_sensitivity(learner, x, y, SHUFFLES, affordable, traces.stream(seed))


def orders(setting: Setting) -> tuple[dict[str, OrderSensitivity], list[str]]:
    p, learners = thinned(setting).prompt, setting.with_reference.items()
    return each({k: partial(_order_on, one, p.x, p.y, setting.seed) for k, one in learners})


def _order(setting: Setting) -> pd.DataFrame:
    """Where order makes no difference, each position's mean leverage is tr J/n."""
    (found, notes), matrices = orders(setting), jacobians(setting)[0]
    level = {
        name: np.nan if one.matters else matrices[name].diagonal().mean()
        for name, one in found.items()
    }
    columns = {
        name: {
            "position": np.arange(1, len(one.position_effect) + 1),
            "leverage": one.leverage.mean(0) if len(one.df) else level[name],
            "effect": one.position_effect,
            "fit_spread": one.fit_spread if one.matters else 0.0,
            "df_spread": one.df_spread,
            "fixed_order": one.fixed_order,
        }
        for name, one in found.items()
    }
    return stacked(columns, notes)


def _order_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    styles, tables = Styles(data.learner.unique(), setting.reference_name), tables_of(data)
    position = theme.axis("position in the context")
    panels = [
        (
            [
                styles.points(t.position.to_numpy(), t[column].to_numpy(), k)
                for k, t in tables.items()
            ],
            position,
            theme.axis(title, rangemode="tozero"),
        )
        for column, title in [("leverage", "Jᵢᵢ"), ("effect", "Jᵢᵢ less its row's mean")]
    ]
    return side_by_side(panels, gap=0.13)


def _order_finding(data: pd.DataFrame, setting: Setting) -> str:
    firsts = data.drop_duplicates("learner")
    moved, steady = firsts[firsts.fit_spread > 0], firsts[firsts.fit_spread == 0]
    said = [
        f"Over {SHUFFLES} shuffles of the rows, a fitted value of **{plain(one.learner)}** varies "
        f"by {number(one.fit_spread, 2)}"
        + (f", and df by {number(one.df_spread, 2)}" if one.df_spread >= 0 else "")
        + " (standard deviations)."
        for one in moved.itertuples()
    ]
    if moved.fixed_order.any():
        said.append(
            "Rescaling always feeds the rows in one order, so reordering your table changes "
            "nothing, except among rows with equal x. That order is arbitrary."
        )
    if len(steady):
        said.append(f"The order makes no difference to {listed(map(plain, steady.learner), 'or')}.")
    return "\n\n".join(said)


def _covariance_on(
    learner: Learner,
    x: Array,
    y: Array,
    jacobian: Array,
    noise: float | None,
    encoding: Encoding | None,
    seed: int,
) -> CovarianceDf:
    if basic.has_binary_labels(learner, y):
        noise = None
    elif noise is None:
        noise = noise_of_coded(x, y, encoding)
    draws = min(DRAWS, max(plan(learner, len(y), d=x.shape[1]).fits // 3, LEAST_FITS))
    fitted, differentiate = basic.predict(learner, x, y), not learner.capability(Checkable)
    return by_refits(learner, x, fitted, noise, draws, traces.stream(seed), jacobian, differentiate)


def covariances(setting: Setting) -> tuple[dict[str, CovarianceDf], list[str]]:
    encoding = getattr(setting.given, "encoding", None)
    return from_jacobians(_covariance_on, setting, noise_of(setting), encoding, setting.seed)


def _hidden_df(setting: Setting) -> pd.DataFrame:
    """`hidden` is the covariance df less tr J on redrawn labels, where that is beyond chance."""
    (found, notes), matrices = covariances(setting), jacobians(setting)[0]
    rows: list[tuple[object, ...]] = []
    for name, covariance in found.items():
        J = matrices[name]
        rows.append((name, "tr J", np.trace(J), 0.0))
        for method, estimate in traces.METHODS.items():
            products = partial(np.einsum, "ij,ki->kj", J)
            rows.append(
                (name, method, *estimate(products, len(J), PRODUCTS, traces.stream(setting.seed)))
            )
        rows.append((name, "covariance", *covariance))
        rows += [(name, "hidden", *covariance.hidden)] if covariance.hides_df else []
    data = pd.DataFrame(rows, columns=["learner", "method", "df", "standard_error"])
    data.attrs = {"notes": notes, "binary": any(one.binary for one in found.values())}
    return data


def _hidden_df_figure(data: pd.DataFrame, setting: Setting) -> go.Figure:
    styles = Styles(data.learner.unique(), setting.reference_name)
    marks = [
        styles.points(list(rows.method), rows.df.to_numpy(), name, size=13)
        | {"error_y": {"array": 2 * rows.standard_error.to_numpy(), "thickness": 2.5}}
        for name, rows in tables_of(data[data.method != "hidden"]).items()
    ]
    panel = marks, theme.axis("measured by"), theme.axis("degrees of freedom")
    return side_by_side([panel], scattermode="group", scattergap=0.6)


def _hidden_df_finding(data: pd.DataFrame, setting: Setting) -> str:
    def written(method: str) -> list[str]:
        rows = data[data.method == method].itertuples()
        return [f"{plus_minus(r.df, r.standard_error)} for **{plain(r.learner)}**" for r in rows]

    if data.attrs["binary"]:
        verdict = "Stein's lemma fails for binary labels, so it need not agree with tr J."
    elif hidden := written("hidden"):
        verdict = (
            f"On the redrawn labels, tr J misses {listed(hidden)}: the cost of tuning or jumps."
        )
    else:
        verdict = "None is clearly above tr J on the redrawn labels."
    return f"The covariance df is {listed(written('covariance'))}. {verdict}"


LOCALITY = View(
    "locality",
    _locality,
    _locality_figure,
    _nearest_tenth,
    "Right: on random subsets of the rows, with the settings unchanged. A learner localises if "
    "its share rises with n; a plain average has 10%.",
    {"subsets": True},
    takes_rows=True,
)
ORDER = View(
    "order",
    _order,
    _order_figure,
    _order_finding,
    "A row's leverage by its place in the context, as a mean over the shuffles. On the right, a "
    "trend means that early and late rows are treated differently, as a causal mask allows.",
    takes_rows=True,
)
HIDDEN_DF = View(
    "hidden-df",
    _hidden_df,
    _hidden_df_figure,
    _hidden_df_finding,
    f"Bars are ±2 standard errors. Hutchinson and XTrace use {PRODUCTS} products with J. The "
    "covariance df, Σ Cov(ŷ, y)/σ², refits on labels redrawn around the fit.",
    {"sigma": None},
    takes_rows=True,
)
