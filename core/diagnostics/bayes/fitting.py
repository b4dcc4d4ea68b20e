"""The Gaussian prior whose Bayes rule has the J nearest to a learner's, over many prompts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ...progress import track
from ...settings import require
from ...tasks import Prompts
from .. import basic
from .bases import Basis, bases
from .processes import Expansion, GaussianPrior, OneRowReading

ROWS_ASKED, NEW_ASKED = 8, 16  # queries of a prompt: at its own rows, and at new x
EXACT = 1e-5  # the share unexplained that float32 or a finite difference may leave
POOR = 0.15  # above this share of J unexplained, no Gaussian prior explains the learner
WORTHWHILE = 0.9  # a larger basis must cut the share unexplained to this much of what it was
STEPS = 40  # of L-BFGS, in one round
SMALL = 0.02  # an eigenvalue of K/σ² that 64 rows can barely see


@dataclass(frozen=True)
class Responses:
    """What a learner did on b prompts of one length n."""

    x: Array  # (b, n, d)
    y: Array  # (b, n)
    queries: Array  # (b, q, d)
    fit: Array  # (b, q)
    jacobian: Array  # (b, q, n)

    @property
    def n(self) -> int:
        return int(self.y.shape[1])

    @property
    def sizes(self) -> Array:
        return np.asarray(np.square(self.jacobian).sum((1, 2)))

    def unexplained(self, process: GaussianPrior) -> Array:
        """‖J − S‖²/‖J‖² on each prompt."""
        smoothers = [process.smoother(*pair) for pair in zip(self.x, self.queries, strict=True)]
        return np.asarray(np.square(self.jacobian - smoothers).sum((1, 2)) / self.sizes)


def responses(
    learner: Learner, drawn: Prompts, counts: Mapping[int, int], rng: np.random.Generator
) -> list[Responses]:
    """J on `counts[n]` of the prompts, cut to n rows. Lengths that it refuses are left out."""
    found, refusal, used = [], None, 0
    inputs = drawn.x.reshape(-1, drawn.x.shape[2])
    for n in track(list(counts)):
        prompts = (used + np.arange(counts[n])[:, None]) % len(drawn)
        used += counts[n]
        # Rows at random, in their own order: the first rows of a sorted prompt cover only one end.
        rows = np.array([np.sort(rng.choice(drawn.y.shape[1], n, False)) for _ in prompts])
        x, y = drawn.x[prompts, rows], drawn.y[prompts, rows]
        own = np.array([rng.permutation(each)[:ROWS_ASKED] for each in x])
        queries = np.concatenate([own, rng.choice(inputs, (len(x), NEW_ASKED))], 1)
        try:
            fit = basic.predict_batch(learner, x, y, queries)
            each = [basic.jacobian(learner, x[i], y[i], queries[i]) for i in track(range(len(x)))]
        except InputError as error:
            refusal = error
            continue
        jacobian = np.array(each)
        if (moved := np.abs(jacobian).max((1, 2)) > 1e-100).any():
            found.append(Responses(*(part[moved] for part in (x, y, queries, fit, jacobian))))
    if not found and refusal is not None:
        raise refusal
    require(
        found,
        f"The fit of {learner.label} does not move with the labels (J = 0), so it implies no "
        "prior. Choose another learner, or less smoothing.",
    )
    return found


def unexplained(process: GaussianPrior, groups: Sequence[Responses]) -> float:
    """‖J − S‖²/‖J‖², averaged over the prompts."""
    return float(np.concatenate([group.unexplained(process) for group in groups]).mean())


def read_directly(
    learner: Learner, groups: Sequence[Responses], label_scale: float
) -> tuple[GaussianPrior, float]:
    """The prior that one-row prompts show, and its share unexplained.

    The share is infinite if what they show is no covariance, as for most learners.
    """
    reading = OneRowReading(learner, label_scale)
    with suppress(InputError, np.linalg.LinAlgError):
        kernel = reading.kernel(groups[-1].queries[0], groups[-1].queries[0])
        faults = np.linalg.norm(kernel - kernel.T), -np.linalg.eigvalsh(kernel + kernel.T)[0]
        if max(faults) < 0.01 * np.linalg.norm(kernel):
            return reading, unexplained(reading, groups)
    return reading, np.inf


def nearest_prior(
    seen: Sequence[Responses], held_out: Sequence[Responses], inputs: Array, noise: float
) -> Expansion:
    """Fit in ever larger bases, for as long as the held-out prompts gain by it."""
    best, least, few = None, np.inf, inputs[:: 1 + len(inputs) // 4096]
    for basis in bases(inputs):
        start: Array = np.eye(basis.size)
        if best is not None:
            start = np.asarray(np.linalg.lstsq(basis(few), best.basis(few) @ best.factor)[0])
        found = Expansion(basis, _improved(basis, seen, start), np.zeros(basis.size))
        if unexplained(found, held_out) < WORTHWHILE * least:
            for _ in track(range(2)):
                found = replace(found, factor=_improved(basis, seen, found.factor))
            best, least = found, unexplained(found, held_out)
        elif least < POOR or inputs.shape[1] == 1:  # a cubic may help where a quadratic did not
            break
        if least < EXACT:
            break
    assert best is not None
    return _with_mean(best, seen, held_out, noise)


def is_bounded(process: Expansion, seen: Sequence[Responses]) -> bool:
    """Whether the fit worsens if the largest eigenvalue, or all the large ones, grow 100-fold."""
    directions, sizes, _ = np.linalg.svd(process.factor)
    wider = (
        replace(process, factor=directions * np.where(sizes >= least, 10 * sizes, sizes))
        for least in (sizes[0], sizes[0] / 100)
    )
    limit = 1.02 * unexplained(process, seen) + EXACT
    return all(unexplained(each, seen) > limit for each in wider)


def _improved(basis: Basis, seen: Sequence[Responses], start: Array) -> Array:
    """One round of L-BFGS on the mean share unexplained, over L in K/σ² = B·LLᵀ·Bᵀ.

    Eigenvalues span many orders of magnitude, so the search works in units of its start.
    """
    total = sum(len(group.y) for group in seen)
    parts = [
        (basis(g.x), basis(g.queries), g.jacobian, 1 / (total * g.sizes[:, None, None]))
        for g in seen
    ]

    def loss_and_gradient(flat: Array, units: Array) -> tuple[float, Array]:
        factor = units @ flat.reshape(units.shape)
        prior, loss, slope = factor @ factor.T, 0.0, np.zeros_like(factor)
        for rows, queries, jacobian, weights in parts:
            spread = rows @ prior  # (b, n, size)
            inverse = np.linalg.inv(spread @ rows.swapaxes(1, 2) + np.eye(rows.shape[1]))
            smoother = queries @ spread.swapaxes(1, 2) @ inverse
            miss = smoother - jacobian
            loss += np.sum(weights * miss**2)
            # dS = (B_q − S·B)·d(LLᵀ)·Bᵀ·(K/σ² + I)⁻¹
            left, right = queries - smoother @ rows, weights * miss @ inverse @ rows
            slope += np.tensordot(left, right, ((0, 1), (0, 1)))
        # On a log scale, so that the search goes on where the fit is nearly exact.
        loss += EXACT**2
        return float(np.log(loss)), (2 * units.T @ (slope + slope.T) @ factor).ravel() / loss

    values, vectors = np.linalg.eigh(start @ start.T)
    values = values.clip(SMALL / 100)
    units, first = vectors * np.sqrt(values + SMALL), np.diag(np.sqrt(values / (values + SMALL)))
    options = {"maxiter": STEPS, "ftol": 1e-6}
    found = optimize.minimize(
        loss_and_gradient, first.ravel(), (units,), "L-BFGS-B", jac=True, options=options
    )
    return np.asarray(units @ found.x.reshape(units.shape))


def _with_mean(
    process: Expansion, seen: Sequence[Responses], held_out: Sequence[Responses], noise: float
) -> Expansion:
    """J is blind to the prior's mean m, but the fits show it: ŷ − Sy = m(x_query) − S·m(x)."""

    def equations(groups: Sequence[Responses]) -> tuple[Array, Array]:
        designs, offsets = [], []
        for group in groups:
            for x, y, queries, fit in zip(group.x, group.y, group.queries, group.fit, strict=True):
                smoother = process.smoother(x, queries)
                designs.append(process.basis(queries) - smoother @ process.basis(x))
                offsets.append(fit - smoother @ y)
        return np.vstack(designs), np.concatenate(offsets)

    (design, offsets), (new_design, new_offsets) = equations(seen), equations(held_out)
    centre = np.asarray(np.linalg.lstsq(design, offsets, rcond=1e-4)[0], float)
    left = np.mean((new_offsets - new_design @ centre) ** 2) + EXACT * noise**2
    return replace(process, centre=centre) if left < 0.5 * np.mean(new_offsets**2) else process
