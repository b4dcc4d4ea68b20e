"""What a learner did on prompts of several lengths, and how much of that a prior explains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...inputs import Array
from ...learners.base import Learner
from ...progress import track
from ...settings import require
from ...tasks import Prompts
from .. import basic
from ..kernel import NEGLIGIBLE
from .processes import GaussianPrior

ROWS_ASKED, NEW_ASKED = 8, 16  # queries of a prompt: at its own rows, and at new x
EXACT = 1e-5  # the share unexplained that float32 or a finite difference may leave
POOR = 0.15  # above this share of J unexplained, no Gaussian prior explains the learner


@dataclass(frozen=True)
class Responses:
    """On b prompts of one length n."""

    x: Array  # (b, n, d)
    y: Array  # (b, n)
    queries: Array  # (b, q, d)
    fit: Array  # (b, q)
    jacobian: Array  # (b, q, n)

    @property
    def n(self) -> int:
        return int(self.y.shape[1])

    @cached_property
    def weights(self) -> Array:
        """1/‖J‖², (b, 1, 1). A J that is far below the others counts as somewhat below them."""
        sizes = np.square(self.jacobian).sum((1, 2), keepdims=True)
        return 1 / np.maximum(sizes, 0.05 * sizes.mean())

    @property
    def points(self) -> Array:
        """The rows' x and then the queries, (b, n + q, d)."""
        return np.concatenate([self.x, self.queries], 1)

    def unexplained(self, smoothers: Array) -> Array:
        """‖J − S‖²/‖J‖² on each prompt, as `kernel.unexplained` has it."""
        return np.asarray((self.weights * np.square(self.jacobian - smoothers)).sum((1, 2)))


def responses(
    learner: Learner, drawn: Prompts, counts: Mapping[int, int], rng: np.random.Generator
) -> tuple[list[Responses], list[int]]:
    """J on `counts[n]` of the prompts, cut to n rows; and apart, the lengths at which J is 0.

    Lengths that the learner refuses are left out.
    """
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
        found.append(Responses(x, y, queries, fit, np.array(each)))
    if not found and refusal is not None:
        raise refusal
    sizes = {group.n: np.linalg.norm(group.jacobian) for group in found}
    flat = [n for n, size in sizes.items() if size <= max(1e-3 * max(sizes.values()), NEGLIGIBLE)]
    moving = [group for group in found if group.n not in flat]
    require(
        moving,
        f"The fit of {learner.label} does not move with the labels (J = 0), so it implies no "
        "Gaussian prior. Choose another learner, more noise or less smoothing.",
    )
    return moving, flat


def shares(process: GaussianPrior, groups: Sequence[Responses]) -> list[Array]:
    return [group.unexplained(process.smoother(group.x, group.queries)) for group in groups]


def unexplained(process: GaussianPrior, groups: Sequence[Responses]) -> float:
    """The mean share over all the prompts. Every fit minimises this, and is scored by it."""
    return float(np.concatenate(shares(process, groups)).mean())


def misfit(process: GaussianPrior, groups: Sequence[Responses]) -> float:
    """The like share of the fits themselves, on the first prompts of each length."""
    misses, sizes = 0.0, 0.0
    for group in groups:
        x, y, queries, fit = (part[:2] for part in (group.x, group.y, group.queries, group.fit))
        moved = process.smoother(x, queries) @ (y - process.mean(x))[..., None]
        misses += np.square(process.mean(queries) + moved[..., 0] - fit).sum()
        sizes += np.square(fit).sum()
    return misses / (sizes or 1.0)
