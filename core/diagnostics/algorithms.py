"""Which linear algorithm has this J? Each family is fitted to J's spectral filter.

With X/√n = U·diag(√a)·V′, least squares, ridge, descent and Newton all have J = U·diag(φ(a))·U′.
So a family can match only the factors uᵢ′Juᵢ, and the rest of J is unexplained by them all.
A family keeps one setting on every prompt, since ridge with a free penalty can mimic descent.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..formatting import counted, listed, number, share
from ..inputs import Array
from ..learners.base import Learner
from ..learners.classical.iterative import (
    GradientDescent,
    Iteration,
    Newton,
    Per,
    principal_axes,
    reached,
    size_of_gram,
)
from ..learners.classical.linear import LeastSquares, Ridge
from ..settings import require
from .kernel import LOOSE, NEGLIGIBLE, ONLY_A_LIKENESS, POOR

ROUNDING = 1e-11  # the share of J that float32 or a finite difference may leave
EXACT = 1e-4  # below this share, a family is said to be the algorithm
FLEXIBLE_GAIN = 1e-3  # the share of J that a polynomial or a preconditioner must explain besides
MOST_DEGREE = 4  # two layers of linear attention; more would mimic any curve
MOST_POINTS = 512  # in the search for a setting
STEPS = (*range(1, 9), 10, 13, 16, 21, 28, 39, 64, 127, 256, 1023, 4096)  # tried first
DIGITS = 6  # of a setting that is reported

# The ways to fit an intercept, as the end of a phrase
CENTRED, ONES = " (with an intercept)", " (with a column of ones in x)"

_SIZES = {"largest": "largest eigenvalue", "frobenius": "Frobenius norm", "trace": "trace"}


@dataclass(frozen=True)
class Reading:
    """One prompt's J in the principal axes of its x."""

    eigenvalues: Array  # (r,) of X′X/n, falling
    axes: Array  # (r, d): V′
    block: Array  # (r, r): U′JU
    size: float  # ‖J‖²
    rest: float  # the same, once any unshrunk mean is taken out of J
    n: int
    intercept: str

    @property
    def factors(self) -> Array:
        return self.block.diagonal()

    @property
    def off_diagonal(self) -> float:
        return max(self.rest - float(self.factors @ self.factors), 0.0) / self.size

    @property
    def moves(self) -> bool:
        return self.size > NEGLIGIBLE**2 and len(self.eigenvalues) > 0


def reading(x: Array, jacobian: Array, intercept: str = "") -> Reading:
    size = rest = float(np.vdot(jacobian, jacobian))
    if intercept == CENTRED:  # J = 11′/n + a filter of the centred x
        x, rest = x - x.mean(0), float(np.square(jacobian - 1 / len(x)).sum())
    elif intercept == ONES:
        x = np.column_stack([x, np.ones(len(x))])
    left, roots, right = principal_axes(x)
    return Reading(roots**2, right, left.T @ jacobian @ left, size, rest, len(x), intercept)


def readings_of(x: Array, jacobian: Array) -> list[Reading]:
    """Without an intercept, and with each kind."""
    return [reading(x, jacobian, intercept) for intercept in ("", CENTRED, ONES)]


def best_read(prompts: Sequence[Sequence[Reading]]) -> Sequence[Reading]:
    """One of each prompt's `readings_of`. An intercept must explain most of what is left."""
    kinds = list(zip(*prompts, strict=True))
    moving = [ones for ones in prompts if all(one.moves for one in ones)]
    left = np.sum([[one.off_diagonal + 1e-9 for one in ones] for ones in moving], 0)
    return kinds[int(np.argmin(left * [1, 4, 5]))] if moving else kinds[0]


@dataclass(frozen=True)
class Fit:
    """A family's nearest member."""

    family: str
    phrase: str  # for a sentence
    shares: Array  # of each prompt's J that it leaves unexplained
    curve: Callable[[Array], Array] | None  # φ(a), on a typical prompt if it depends on the prompt
    learner: Learner | None = None

    @property
    def share(self) -> float:
        return float(self.shares.mean())


class _Points:
    """The factors of all prompts, weighted so that a squared error is a share of J."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings, counts = readings, [len(one.eigenvalues) for one in readings]
        self.prompt = np.repeat(np.arange(len(readings)), counts)
        self.a = np.concatenate([one.eigenvalues for one in readings])
        self.factors = np.concatenate([one.factors for one in readings])
        self.weights = 1 / np.array([one.size for one in readings])[self.prompt]
        self.off_diagonal = np.array([one.off_diagonal for one in readings])
        self.exact = self.off_diagonal.mean() < 1e-8  # whether J is a filter, to rounding
        rising, stride = np.argsort(self.a), math.ceil(len(self.a) / MOST_POINTS)
        # The largest eigenvalues are all searched, since a rate diverges there first.
        self.searched = np.r_[rising[:-16:stride], rising[-16:]]

    def sizes(self, per: Per) -> Array:
        return np.array([size_of_gram(one.eigenvalues, per) for one in self.readings])

    def shares(self, factors: Array) -> Array:
        misses = self.weights * (self.factors - factors).clip(-1e100, 1e100) ** 2
        return self.off_diagonal + np.bincount(self.prompt, misses, len(self.readings))

    def descend(
        self, curves: Callable[[Array], Array], starts: Array, rounds: int
    ) -> tuple[Array, Array]:
        """Gauss–Newton for many candidates at once: their parameters (c, p), and their misses.

        `curves` maps parameters to factors at the searched points. `starts` is (s, c, p), and
        each candidate goes on from the best of its s starts.
        """
        root = np.sqrt(self.weights[self.searched] / len(self.readings))

        def errors(parameters: Array) -> Array:
            gaps = root * (curves(parameters) - self.factors[self.searched])
            return np.fmax(np.fmin(gaps, 1e50), -1e50)  # a rate that diverges

        tried = errors(starts)
        best = np.square(tried).sum(2).argmin(0), np.arange(starts.shape[1])
        at, error, reach = starts[best], tried[best], np.ones((starts.shape[1], 1))
        for _ in range(rounds):
            slopes = (errors(at + 1e-7 * np.eye(at.shape[1])[:, None]) - error) / 1e-7
            gram = np.einsum("pcm,qcm->cpq", slopes, slopes)
            gram += (1e-12 * gram + 1e-30) * np.eye(at.shape[1])
            step = np.linalg.solve(gram, np.einsum("pcm,cm->cp", slopes, error)[..., None])[..., 0]
            moved = at - reach * step / np.abs(step).max(1, keepdims=True).clip(1)
            new = errors(moved)
            better = (np.square(new).sum(1) < np.square(error).sum(1))[:, None]
            at, error = np.where(better, moved, at), np.where(better, new, error)
            reach = np.where(better, 1.0, reach / 4)
        return at, np.square(error).sum(1)


def _rounded(value: Any) -> float:
    return float(f"{value:.{DIGITS}g}")


def _least_squares(points: _Points) -> Fit:
    return Fit("ols", "least squares", points.shares(np.ones(1)), np.ones_like, LeastSquares(False))


def _shrunk(penalty: Any, a: Array) -> Array:
    return a / (a + penalty)


def _ridge(points: _Points) -> Fit:
    a = points.a[points.searched]
    starts = np.linspace(np.log(a[0]) - 14, np.log(a[-1]) + 10, 40)[:, None, None]
    penalty = _rounded(
        np.exp(points.descend(lambda at: _shrunk(np.exp(at), a), starts, 6)[0].item())
    )
    shares = points.shares(_shrunk(penalty, points.a))
    phrase = f"ridge regression with penalty {number(penalty)}"
    return Fit("ridge", phrase, shares, partial(_shrunk, penalty), Ridge(penalty))


def _iteration(points: _Points, kind: type[Iteration], per: Per, ridge: float = 0.0) -> Iteration:
    """The nearest steps and rate. Given the nearest `ridge`, also a penalty below that."""
    sizes = points.sizes(per)
    a, size = points.a[points.searched], sizes[points.prompt[points.searched]]
    factors = points.factors[points.searched]
    # Each of a few points gives a rate by itself, which is exact if the family is.
    anchors = np.unique((np.array([0, 0.05, 0.2, 0.5]) * len(a)).astype(int))
    penalties = ridge * np.array([0.3, 0.9] if ridge else [0.0])

    def nearest_at(counts: np.ndarray) -> tuple[Array, Array]:
        rounds = kind.rounds(counts.astype(float))[:, None]

        def curves(at: Array) -> Array:
            shifted = a + np.exp(at[..., 1:]) if ridge else a
            return (
                a / shifted * reached(np.exp(at[..., :1]) * (shifted / size) ** kind.power, rounds)
            )

        starts = []
        for penalty, k in ((penalty, k) for penalty in penalties for k in anchors):
            rest = 1 - factors[k] * (a[k] + penalty) / a[k]
            step = 1 - np.where(rounds % 2, np.sign(rest), 1) * np.abs(rest) ** (1 / rounds)
            rate = np.log(step.clip(1e-12 / rounds) / ((a[k] + penalty) / size[k]) ** kind.power)
            starts.append(np.hstack([rate, rate * 0 + np.log(penalty)]) if ridge else rate)
        return points.descend(curves, np.array(starts), 20 if ridge else 3)

    counts = np.arange(1, 21) if kind is Newton else np.array(STEPS)
    found: dict[int, tuple[float, Array]] = {}
    while len(counts):  # then between the neighbours of the best count, until they are adjacent
        at, misses = nearest_at(counts)
        found |= dict(zip(counts.tolist(), zip(misses, at, strict=True), strict=True))
        tried, least = sorted(found), min(miss for miss, _ in found.values())
        place = next(i for i, k in enumerate(tried) if found[k][0] <= 1.05 * least + 1e-14)
        around = tried[max(place - 1, 0) : place + 2]
        between = np.linspace(around[0], around[-1], 13).round().astype(int)
        counts = np.setdiff1d(between, tried) if points.exact or least < EXACT else between[:0]
    rate, *penalty = map(_rounded, np.exp(found[tried[place]][1]))
    return kind(tried[place], rate, penalty[0] if ridge else 0.0, per)


def described(member: Iteration) -> str:
    steps = counted(int(member.steps), "Newton step" if member.power == 2 else "step")
    words = steps if member.power == 2 else f"{steps} of gradient descent"
    squared = "squared " * (member.power == 2)
    relative = f" over the {squared}{_SIZES[member.per]} of X′X/n" if member.per in _SIZES else ""
    penalty = f" and penalty {number(member.penalty)}" if member.penalty else ""
    return f"{words} at rate {number(float(member.rate))}{relative}{penalty}"


def _fit_of(points: _Points, member: Iteration) -> Fit:
    sizes = points.sizes(member.per)
    shares, curve = points.shares(member.factors(points.a, sizes[points.prompt])), member.factors
    if member.per != "unit":
        typical = points.readings[sizes.argsort()[len(sizes) // 2]].eigenvalues
        curve = partial(_on_prompt, member, typical)
    return Fit(member.name, described(member), shares, curve, member)


def _on_prompt(member: Iteration, eigenvalues: Array, a: Array) -> Array:
    """The filter of a rate that depends on the prompt, held level past its largest eigenvalue."""
    return member.factors(a.clip(max=eigenvalues[0]), size_of_gram(eigenvalues, member.per))


def _iterations(points: _Points, kind: type[Iteration], ridge: Fit) -> Fit:
    """A rate may be scaled to each prompt, and the loss may have a penalty.

    Those variants are tried only where J is a filter to rounding, and so can tell them apart.
    """
    fits = [_fit_of(points, _iteration(points, kind, "unit"))]
    variants: list[tuple[Per, float]] = [("largest", 0.0), ("frobenius", 0.0), ("trace", 0.0)]
    for per, penalty in [*variants, ("unit", vars(ridge.learner)["penalty"])]:
        if points.exact and min(ridge.share, *(fit.share for fit in fits)) > ROUNDING:
            fits.append(_fit_of(points, _iteration(points, kind, per, penalty)))
    return _simplest(fits, points)


def _polynomial(points: _Points) -> Fit:
    """φ(0) = 0. Layers of linear attention that also whiten x give such filters."""
    root, top, fits = np.sqrt(points.weights), points.a.max(), []
    powers = (points.a[:, None] / top) ** np.arange(1, MOST_DEGREE + 1)
    for degree in range(2, MOST_DEGREE + 1):
        terms = np.linalg.lstsq(root[:, None] * powers[:, :degree], root * points.factors)[0]
        curve = np.polynomial.Polynomial([0, *terms], domain=[0, top], window=[0, 1])
        phrase = f"a polynomial filter of degree {degree}"
        fits.append(Fit("polynomial filter", phrase, points.shares(curve(points.a)), curve))
    return _simplest(fits, points)


def preconditioner(readings: Sequence[Reading]) -> Array:
    """The Γ (d, d) of least squares on J = XΓX′/n, by conjugate gradients in whitened axes."""
    scaled = [np.sqrt(one.eigenvalues)[:, None] * one.axes for one in readings]
    whiten = np.linalg.pinv(np.linalg.qr(np.vstack(scaled), mode="r"), 1e-10)
    rows = [part @ whiten / one.size**0.25 for part, one in zip(scaled, readings, strict=True)]
    grams = np.array([part.T @ part for part in rows])
    rest = sum(p.T @ one.block @ p / one.size**0.5 for p, one in zip(rows, readings, strict=True))
    gamma, direction, first = 0 * rest, rest, np.vdot(rest, rest)
    for _ in range(60):
        if (before := np.vdot(rest, rest)) <= 1e-14 * first:
            break
        product = (grams @ direction @ grams).sum(0)
        length = before / np.vdot(direction, product)
        gamma, rest = gamma + length * direction, rest - length * product
        direction = rest + np.vdot(rest, rest) / before * direction
    return np.asarray(whiten @ gamma @ whiten.T)


def _preconditioned(readings: Sequence[Reading]) -> Fit:
    """Each half of the prompts is scored by the other's Γ, since d² numbers can fit any one."""
    gammas, shares = [preconditioner(readings[1::2]), preconditioner(readings[::2])], []
    for index, one in enumerate(readings):
        rows = np.sqrt(one.eigenvalues)[:, None] * one.axes
        miss = one.block - rows @ gammas[index % 2] @ rows.T
        shares.append(max(one.rest - np.vdot(one.block, one.block), 0) + np.vdot(miss, miss))
    unexplained = np.array(shares) / [one.size for one in readings]
    return Fit("preconditioned step", "one preconditioned gradient step", unexplained, None)


def _beats(fit: Fit, other: Fit, points: _Points) -> bool:
    """By more than chance and rounding, and by a fifth of what the other misses of the factors."""
    gains = other.shares - fit.shares
    chance = 2 * gains.std() / math.sqrt(max(len(gains) - 1, 1))
    miss = other.share - (0 if fit.curve is None else points.off_diagonal.mean())
    # Where one is ten times nearer, the gains may vary widely and still all point one way.
    beyond_chance = gains.mean() > chance or gains.mean() > 0.9 * miss
    return bool(beyond_chance and gains.mean() > max(miss / 5, ROUNDING))


def _simplest(fits: Sequence[Fit], points: _Points) -> Fit:
    """The first that the nearest does not beat."""
    best = min(fits, key=lambda fit: fit.share)
    return next(fit for fit in fits if not _beats(best, fit, points))


@dataclass(frozen=True)
class Ranking:
    fits: tuple[Fit, ...]  # the one that is named, then the rest, nearest first
    off_diagonal: float  # the share of J that is no filter at all
    answer: str
    caveats: tuple[str, ...]

    def __getitem__(self, family: str) -> Fit:
        return next(fit for fit in self.fits if fit.family == family)


def nearest(readings: Sequence[Reading]) -> Ranking:
    """Every family's nearest member. Prompts on which J is 0 are left out."""
    readings = [one for one in readings if one.moves]
    require(
        readings,
        "The fit does not move with the labels on these prompts (J = 0), or x is 0, so there is "
        "no filter to read. Try other prompts, or less smoothing.",
    )
    points = _Points(readings)
    with np.errstate(all="ignore"):
        fits = [_least_squares(points), ridge := _ridge(points)]
        fits += [_iterations(points, kind, ridge) for kind in (GradientDescent, Newton)]
    fits += [_polynomial(points)] if len(points.a) > 2 * MOST_DEGREE else []
    fits += [_preconditioned(readings)] if len(readings) > 1 else []
    if intercept := readings[0].intercept:
        fits = [_with_intercept(fit, intercept) for fit in fits]
    lead = _simplest(fits[:4], points)
    rivals = [fit for fit in fits[1:4] if fit is not lead and not _beats(lead, fit, points)]
    for fit in fits[4:]:
        exact = fit.share < ROUNDING and fit.curve is not None
        if _beats(fit, lead, points) and (exact or lead.share - fit.share > FLEXIBLE_GAIN):
            lead, rivals = fit, []
    others = sorted((fit for fit in fits if fit is not lead), key=lambda fit: fit.share)
    words = _words(lead, rivals, fits[1:4], readings)
    return Ranking((lead, *others), float(points.off_diagonal.mean()), *words)


def _with_intercept(fit: Fit, intercept: str) -> Fit:
    """Only least squares and ridge have a learner that centres."""
    learner = None
    if intercept == CENTRED and isinstance(fit.learner, LeastSquares | Ridge):
        learner = fit.learner.having(intercept=True)
    return replace(fit, phrase=fit.phrase + intercept, learner=learner)


def _words(
    lead: Fit, rivals: list[Fit], usual: list[Fit], readings: Sequence[Reading]
) -> tuple[str, tuple[str, ...]]:
    leaves = f"leaves {share(lead.share)} of J unexplained"
    if lead.share > POOR:
        return f"no linear algorithm fits well: the nearest, {lead.phrase}, {leaves}", ()
    answer = f"nearest to {lead.phrase}, which {leaves}"
    if lead.share > LOOSE:
        return answer, (ONLY_A_LIKENESS,)
    advice = _advice(readings)
    if lead.family == "ols":
        converged = "any method that has converged gives the same J, so these prompts cannot tell"
        return answer, (f"{converged} which one it runs", advice)
    if rivals:
        said = readings[0].intercept
        alike = (f"{fit.phrase.removesuffix(said)} ({share(fit.share)})" for fit in rivals)
        return answer, (f"these prompts cannot tell it apart from {listed(alike, 'or')}", advice)
    next_best = min(fit.share for fit in usual if fit is not lead)
    if lead.share < EXACT / 10 and next_best < 5 * EXACT:
        faint = "so these prompts cannot tell the families apart in a learner that is less exact"
        return answer, (f"another family leaves {share(next_best)}, {faint}", advice)
    return answer, ()


def _advice(readings: Sequence[Reading]) -> str:
    """Filters differ where the eigenvalues of X′X/n are small, or far apart."""
    n, d = readings[0].n, readings[0].axes.shape[1]
    if d > 1 and not d / 1.5 <= n <= 1.5 * d:
        return f"prompts with n near d = {d}, or a skewed covariance of x, would separate them"
    if d == 1:
        return "prompts of several columns, with n near d, would separate them"
    return "more prompts, or a skewed covariance of x, may separate them"
