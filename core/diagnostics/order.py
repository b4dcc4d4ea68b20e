"""Does the fit depend on the order of the rows? A causal mask reveals it from depth 2 on."""

from dataclasses import dataclass

import numpy as np

from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Reorders
from ..progress import track
from . import basic

ROUNDING = 1e-5  # of the labels' size: what float32 sums in another order may differ by


@dataclass(frozen=True)
class OrderSensitivity:
    shuffles: int
    fit_spread: float  # the standard deviation of a fitted value over shuffles, as an rms over rows
    matters: bool  # whether that exceeds rounding
    df: Array  # tr J for each shuffle that was differentiated
    leverage: Array  # (len(df), n): Jᵢᵢ by position in the shuffled context
    position_effect: Array  # (n,): Jᵢᵢ at each position less that row's mean, over those shuffles
    fixed_order: bool = False  # a wrapper always feeds one order; these are the inner learner's

    @property
    def df_spread(self) -> float:
        return float(self.df.std(ddof=1)) if len(self.df) > 1 else np.nan


def as_given(learner: Learner) -> Learner:
    """The learner without any fixed reordering of its own, which would undo every shuffle."""
    reorders = learner.capability(Reorders)
    return learner if reorders is None else reorders.in_given_order()


def order_sensitivity(
    learner: Learner, x: Array, y: Array, shuffles: int, jacobians: int, rng: np.random.Generator
) -> OrderSensitivity:
    """Refit on shuffled rows. If the fit moves, differentiate the first `jacobians` shuffles."""
    fixed_order, learner = learner.capability(Reorders) is not None, as_given(learner)
    orders = np.array([rng.permutation(len(y)) for _ in range(shuffles)])
    fits = basic.predict_batch(learner, x[orders], y[orders], x)
    spread = float(np.sqrt(fits.var(0, ddof=1).mean()))
    matters = bool(spread > ROUNDING * (y.std() or np.abs(y).max()))
    chosen = orders[: jacobians if matters and jacobians > 1 else 0]
    diagonals = [
        basic.jacobian(learner, x[rows], y[rows]).diagonal() for rows in track(list(chosen))
    ]
    leverage = np.reshape(diagonals, (len(chosen), len(y)))
    effect = np.zeros(len(y))
    if len(chosen):
        by_row = np.take_along_axis(leverage, chosen.argsort(1), 1).mean(0)
        effect = np.mean(leverage - by_row[chosen], 0)
    df = leverage.sum(1)
    return OrderSensitivity(shuffles, spread, matters, df, leverage, effect, fixed_order)
