"""tr J from a few products with J, for when the whole matrix would cost too much."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..formatting import plus_minus
from ..inputs import Array
from ..learners.base import Learner
from ..learners.capabilities import Budgeted
from ..progress import track
from ..settings import unknown, whole
from ..statistics import Estimate, mean_and_error
from . import arguments, basic
from .budget import exact_rows

Products = Callable[[Array], Array]  # vectors as rows (m, n) to a matrix A times each, (m, n)
STEP = 0.01  # of the labels' spread: large enough for a model that computes in float32
PRODUCTS = 32
LEAST_SINGULAR, MOST_BALANCED = 0.03, 512  # for `balanced`, whose cost grows like n³


def trace_estimate(
    learner: Any, x: Any, y: Any, products: int = 32, method: str = "xtrace", seed: int = 0
) -> Estimate:
    """tr J from a few products with J, as `.value` and `.standard_error`.

    `method` is "hutchinson", or "xtrace", which is far more precise where J is nearly of low rank.
    A model that was loaded with `max_calls` spends those on a sample of J's diagonal instead.
    """
    model, inputs, labels = arguments.context(learner, x, y)
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    count, rng = whole(products, "products", least=4), stream(arguments.seed(seed))
    if budgeted := model.capability(Budgeted):
        context = basic.tensors(inputs, labels)
        return budgeted.trace_within_budget(context[0], context[1], rng)
    return METHODS[method](_backward_products(model, inputs, labels), len(labels), count, rng)


def degrees_of_freedom(learner: Learner, x: Array, y: Array) -> Estimate:
    """tr J: exact, with a standard error of 0, unless the learner says that J would be slow."""
    if len(y) <= exact_rows(learner, *x.shape):
        return Estimate(basic.degrees_of_freedom(learner, x, y), 0.0)
    products = min(PRODUCTS, max(learner.traits.exact_rows or 0, 4))
    return xtrace(_backward_products(learner, x, y), len(y), products, stream(0))


def announced_df(learner: Learner, x: Array, y: Array) -> float:
    """The same as a plain number, with a warning if it is an estimate."""
    df = degrees_of_freedom(learner, x, y)
    if df.standard_error:
        warnings.warn(
            f"Exact J of {learner.label} would be slow on {len(y):,} rows, so its df is an "
            f"estimate: {plus_minus(*df)} (XTrace).",
            stacklevel=3,
        )
    return df.value


def df_curve(learner: Learner, x: Array, y: Array, lengths: Sequence[int]) -> Array:
    """`degrees_of_freedom` on the first k rows, for each k in `lengths`."""
    most = exact_rows(learner, *x.shape)
    short = [k for k in lengths if k <= most]
    found = dict(zip(short, basic.df_curve(learner, x, y, short), strict=True)) if short else {}
    for k in track([k for k in lengths if most < k <= (learner.traits.max_n or k)]):
        found[k] = degrees_of_freedom(learner, x[:k], y[:k]).value
    return np.array([found.get(k, np.nan) for k in lengths])


def approximate_jacobian(learner: Learner, x: Array, y: Array) -> Array:
    """J, or where that would be slow its leading part, to reduce the variance of an estimate."""
    if len(y) <= exact_rows(learner, *x.shape):
        return basic.jacobian(learner, x, y)
    sketch = Sketch(forward_products(learner, x, y), signs(stream(0), PRODUCTS // 2, len(y)))
    return sketch.aq @ sketch.q.T


def stream(seed: int) -> np.random.Generator:
    """Random numbers independent of the prompt that `sample` draws with the same seed."""
    return np.random.default_rng([seed, 2])


def signs(rng: np.random.Generator, count: int, n: int) -> Array:
    return rng.choice([-1.0, 1.0], (count, n))


def balanced(z: Array, jacobian: Array) -> tuple[Array, Array]:
    """Probes A⁻¹z and Az, which estimate any trace without bias. Az keeps the size of z.

    A fit is smooth in its query, so J changes mostly within the span of its columns. A stretches
    that span, which cuts a transformer's variance up to ten times.
    """
    if len(jacobian) > MOST_BALANCED:
        return z, z
    squares, basis = np.linalg.eigh(jacobian @ jacobian.T)
    stretch = (squares.clip(0) + LEAST_SINGULAR**2) ** 0.25
    stretch /= np.sqrt(np.mean(stretch**2))
    return z @ basis / stretch @ basis.T, z @ basis * stretch @ basis.T


def _backward_products(learner: Learner, x: Array, y: Array) -> Products:
    """Products with Jᵀ, which has the trace of J."""
    return lambda z: basic.pullback(learner, x, np.broadcast_to(y, z.shape), z)[1]


def forward_products(learner: Learner, x: Array, y: Array) -> Products:
    """Products with J, by differences. They are exact for a linear smoother."""

    def products(z: Array) -> Array:
        if learner.traits.linear:
            fits = basic.predict_batch(learner, x, np.vstack([np.zeros_like(y), z]))
            return fits[1:] - fits[0]
        step = STEP * (y.std() or 1.0) / np.sqrt(np.mean(z**2, 1, keepdims=True)).clip(1e-150)
        fits = basic.predict_batch(learner, x, np.vstack([y + step * z, y - step * z]))
        return (fits[: len(z)] - fits[len(z) :]) / (2 * step)

    return products


def hutchinson(times: Products, n: int, products: int, rng: np.random.Generator) -> Estimate:
    """The mean of zᵀAz over random signs z (Hutchinson 1989)."""
    z = signs(rng, products, n)
    return mean_and_error(np.sum(z * times(z), 1))


def xtrace(times: Products, n: int, products: int, rng: np.random.Generator) -> Estimate:
    """Exact on a low-rank part and Hutchinson's on the rest. With n products, it is exact."""
    if products >= n:
        return Estimate(float(np.trace(times(np.eye(n)))), 0.0)
    return Sketch(times, signs(rng, products // 2, n)).trace()


METHODS = {"hutchinson": hutchinson, "xtrace": xtrace}


class Sketch:
    """Estimates for a square matrix A, from 2m products (Epperly, Tropp and Webber 2024).

    Q spans AZ, for m probes Z. Pᵢ = Q(I − sᵢsᵢᵀ)Qᵀ projects on that span without probe i, so
    A is known on Pᵢ and zᵢ is a fair probe of the rest. Each estimate is a mean over i.
    """

    def __init__(self, times: Products, probes: Array) -> None:
        z, az = probes.T, times(probes).T  # (n, m)
        self.q, singular, right = np.linalg.svd(az, full_matrices=False)
        s = right / np.maximum(singular / (singular[0] or 1.0), 1e-14)[:, None]
        self.s = s / np.linalg.norm(s, axis=0)  # (m, m), a column for each probe
        self.aq = times(self.q.T).T
        inside = self.q.T @ z
        inside -= self.s * np.sum(self.s * inside, 0)
        self.z, self.rest, self.a_rest = z, z - self.q @ inside, az - self.aq @ inside

    def trace(self) -> Estimate:
        """The mean of tᵢ = tr PᵢA + rᵢᵀArᵢ, with rᵢ = (I − Pᵢ)zᵢ."""
        core = self.q.T @ self.aq
        known = np.trace(core) - np.sum(self.s * (core @ self.s), 0)
        mean = mean_and_error(known + np.sum(self.rest * self.a_rest, 0))
        variance = mean.standard_error**2 + max(self._covariance(core), 0.0)
        return Estimate(mean.value, variance**0.5)

    def _covariance(self, core: Array) -> float:
        """The covariance of two tᵢ. Without it the standard error is a third too small.

        It is the mean of DᵢⱼDⱼᵢ, where Dᵢⱼ is the change in tᵢ when probe j is left out too.
        """
        m, along = len(core), self.q.T @ self.z
        mixed, changes = self.q.T @ self.a_rest + self.aq.T @ self.rest, np.empty_like(core)
        for i, s in enumerate(self.s.T):
            lost = self.s - np.outer(s, s @ self.s)  # the direction that each j takes from Pᵢ
            lengths = np.linalg.norm(lost, axis=0)
            lost /= np.where(lengths > 1e-7, lengths, np.inf)
            c = along[:, i] @ lost
            changes[i] = (c**2 - 1) * np.sum(lost * (core @ lost), 0) + c * (mixed[:, i] @ lost)
        return float(np.sum(changes * changes.T)) / (m * (m - 1))

    def diagonal(self) -> Array:
        """diag APᵢ + zᵢ ⊙ Arᵢ, shifted to sum to the more precise `trace`."""
        dropped = (self.aq @ self.s) * (self.q @ self.s)
        diagonal = np.sum(self.aq * self.q, 1) + np.mean(self.z * self.a_rest - dropped, 1)
        return diagonal + (self.trace().value - diagonal.sum()) / len(diagonal)

    def row_squares(self) -> Array:
        """The squared length of each row of A: that of APᵢ, plus (Arᵢ)²."""
        return np.sum(self.aq**2, 1) + np.mean(self.a_rest**2 - (self.aq @ self.s) ** 2, 1)
