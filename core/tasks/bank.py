"""A prior that is known only by its draws, and the bank of them that a checkpoint stores."""

import base64
import binascii
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..inputs import Array, Indices
from ..settings import build, require
from .base import Task, require_noise

BANK = "bank"  # the name of a stored task in a checkpoint's header


@dataclass(frozen=True)
class Profile:
    """What a sample of a prior's draws shows. It identifies the prior, live or stored."""

    label: str
    checksum: str
    noise: tuple[float, ...]  # least and greatest
    binary: bool
    gaussian_x: bool
    sorted_x: bool
    x_centre: tuple[float, ...]
    x_scale: tuple[float, ...]
    label_centre: float
    label_scale: float

    def __post_init__(self) -> None:
        require(
            len(self.noise) == 2 and len(self.x_centre) == len(self.x_scale) > 0,
            "The stored prior is damaged. Save the model again.",
        )
        require_noise(*self.noise)
        low, high = self.noise
        require(
            low == high or 0 < low < high,
            f"A range of noise is (low, high) with 0 < low ≤ high, not {self.noise}.",
        )


class Sampled(Task):
    """A user's prior. It has no Bayes rule, and chooses its own x."""

    name: ClassVar[str] = "prior"
    free_design: ClassVar[bool] = False

    def __init__(self, profile: Profile) -> None:
        self.profile, self.d = profile, len(profile.x_centre)

    def __str__(self) -> str:
        return self.profile.label

    def __repr__(self) -> str:
        return f"<the prior {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sampled) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.profile.checksum, self.profile.noise

    @property
    def binary(self) -> bool:
        return self.profile.binary

    @property
    def gaussian_x(self) -> bool:  # type: ignore[override]
        return self.profile.gaussian_x

    @property
    def x_units(self) -> tuple[Array, Array]:
        return np.array(self.profile.x_centre), np.array(self.profile.x_scale)

    @property
    def label_centre(self) -> float:
        return self.profile.label_centre

    @property
    def label_scale(self) -> float:
        return self.profile.label_scale

    @property
    def noise_range(self) -> tuple[float, float]:
        return self.profile.noise[0], self.profile.noise[1]

    def values_at(self, rng: np.random.Generator, x: Array) -> Array:
        raise InputError(
            f"This needs new functions at the same x, but the prior {self} draws its own x with "
            "each function. Use a built-in task, or subclass smootherlab.tasks.Task."
        )


class Bank(Sampled):
    """Stored draws of a user's prior, which stand in where its code is absent."""

    def __init__(self, profile: Profile, draws: Array) -> None:
        super().__init__(profile)
        self.draws = draws  # (prompts, rows, d + 1): x in standard units, then f

    def __len__(self) -> int:
        return len(self.draws)

    @cached_property
    def key(self) -> str:
        return f"bank {self.profile} {binascii.crc32(self.draws.tobytes())}"

    @property
    def max_n(self) -> int:
        return int(self.draws.shape[1])

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        remedy = f"pass the prior itself, as task=smootherlab.prior({self}, …)"
        require(
            n <= self.max_n,
            f"The stored bank of the prior {self} has run out of rows: this needs {n}, queries "
            f"included, and its prompts have {self.max_n}. Use a smaller n, or {remedy}.",
        )
        seed = getattr(rng.bit_generator.seed_seq, "entropy", None)
        if count == 1 and isinstance(seed, int):  # seeds 0, 1, … repeat no prompt before they must
            wanted, order = np.array([seed]), np.arange(len(self))
        else:
            wanted, order = np.arange(count), rng.permutation(len(self))
        if (wanted >= len(self)).any():
            warnings.warn(
                f"The stored bank of the prior {self} has run out: it holds {len(self)} prompts, "
                f"so some repeat, with fresh noise. For new ones, {remedy}.",
                stacklevel=2,
            )
        drawn = self.draws[order[wanted % len(self), None], self._rows(rng, count, n)]
        centre, scale = self.x_units
        return centre + scale * drawn[..., :-1], self.label_centre + drawn[..., -1].astype(float)

    @cached_property
    def _is_series(self) -> bool:
        """Such as 0, 1, 2, …, whose long prompts outgrow the units of short ones."""
        return bool(self.draws[..., 0].mean() > 1)

    @cached_property
    def _is_grid(self) -> bool:
        """Whether every prompt spaces its rows alike."""
        spans = self.draws[..., 0] - self.draws[:, :1, 0]
        return np.allclose(spans * spans[0, -1], spans[0] * spans[:, -1:], atol=1e-4)

    def _rows(self, rng: np.random.Generator, count: int, n: int) -> Indices:
        """Those of a stored prompt that are drawn as the prior draws n rows."""
        if not self.profile.sorted_x or self._is_series:
            return np.arange(n)
        if self._is_grid:
            return np.linspace(0, self.max_n - 1, n).round().astype(np.intp)
        return np.sort(rng.random((count, self.max_n)).argsort(1)[:, :n])

    def to_settings(self) -> dict[str, Any]:
        return {
            "name": BANK,
            "profile": asdict(self.profile),
            "rows": self.max_n,
            "draws": base64.b64encode(self.draws.astype("<f4").tobytes()).decode(),
        }


def bank_from(settings: Mapping[str, Any]) -> Bank:
    """The inverse of `Bank.to_settings`."""
    damaged = "The stored bank of prompts is damaged. Save the model again."
    try:
        profile = build(Profile, settings["profile"], "the stored prior")
        numbers = np.frombuffer(base64.b64decode(settings["draws"], validate=True), "<f4")
        draws: Any = numbers.reshape(-1, settings["rows"], len(profile.x_centre) + 1)
    except (KeyError, TypeError, ValueError):
        raise InputError(damaged) from None
    require(draws.size and np.isfinite(draws).all(), damaged)
    return Bank(profile, draws)
