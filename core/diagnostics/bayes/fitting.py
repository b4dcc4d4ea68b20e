"""The covariance in a generic basis whose Bayes rule has the J nearest to a learner's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize

from ...inputs import Array
from ...progress import track
from .bases import Basis, bases
from .processes import Expansion, GaussianPrior, WithMean
from .responses import EXACT, POOR, Responses, unexplained

WORTHWHILE = 0.9  # a larger basis must cut the share unexplained to this much of what it was
STEPS = 40  # of L-BFGS, in one round
SMALL = 0.02  # an eigenvalue of K/σ² that 64 rows can barely see


def first_fit(basis: Basis, seen: Sequence[Responses]) -> Expansion:
    return Expansion(basis, _improved(basis, seen, np.eye(basis.size)))


def nearest_expansion(
    seen: Sequence[Responses], held_out: Sequence[Responses], inputs: Array
) -> Expansion:
    """Fit in ever larger bases, for as long as the held-out prompts gain by it."""
    best, least, few = None, np.inf, inputs[:: 1 + len(inputs) // 4096]
    for basis in bases(inputs):
        if best is None:
            found = first_fit(basis, seen)
        else:
            start = np.linalg.lstsq(basis(few), best.basis(few) @ best.factor)[0]
            found = Expansion(basis, _improved(basis, seen, np.asarray(start, float)))
        if unexplained(found, held_out) < WORTHWHILE * least:
            for _ in track(range(2)):
                found = replace(found, factor=_improved(basis, seen, found.factor))
            best, least = found, unexplained(found, held_out)
        elif least < POOR or inputs.shape[1] == 1:  # a cubic may help where a quadratic did not
            break
        if least < EXACT:
            break
    assert best is not None
    return best


def widened(process: Expansion) -> list[GaussianPrior]:
    """With the largest eigenvalue 100 times as large, and with all the large ones so."""
    directions, sizes, _ = np.linalg.svd(process.factor)
    return [
        replace(process, factor=directions * np.where(sizes >= least, 10 * sizes, sizes))
        for least in (sizes[0], sizes[0] / 100)
    ]


def _improved(basis: Basis, seen: Sequence[Responses], start: Array) -> Array:
    """One round of L-BFGS on the mean share unexplained, over L in K/σ² = B·LLᵀ·Bᵀ.

    Eigenvalues span many orders of magnitude, so the search works in units of its start.
    """
    total = sum(len(group.y) for group in seen)
    parts = [(basis(g.x), basis(g.queries), g.jacobian, g.weights / total) for g in seen]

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


def with_mean(process: GaussianPrior, seen: Sequence[Responses], inputs: Array) -> GaussianPrior:
    """J is blind to the prior's mean m, but the fits show it: ŷ − Sy = m(x_query) − S·m(x).

    The mean stays 0 unless it removes half of what the fits then miss.
    """
    basis = process.basis if isinstance(process, Expansion) else next(bases(inputs))
    designs, offsets = [], []
    for group in seen:
        smoother = process.smoother(group.x, group.queries)
        designs.append((basis(group.queries) - smoother @ basis(group.x)).reshape(-1, basis.size))
        offsets.append((group.fit - (smoother @ group.y[..., None])[..., 0]).ravel())
    design, offset = np.vstack(designs), np.concatenate(offsets)
    weights = np.asarray(np.linalg.lstsq(design, offset, rcond=1e-4)[0], float)
    left = np.mean((offset - design @ weights) ** 2) + EXACT**2 * np.mean(seen[0].y ** 2)
    return WithMean(process, basis, weights) if left < 0.5 * np.mean(offset**2) else process
