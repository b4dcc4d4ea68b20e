"""A user's function `(rng, n) -> (x, f)` as a task."""

import hashlib
import uuid
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Array, as_numbers
from ..labels import is_binary
from ..scripts import defined_in
from ..settings import checked, require, unknown
from .bank import Bank, Profile, Sampled
from .base import Task

Sampler = Callable[[np.random.Generator, int], tuple[Any, Any]]

USUAL_NOISE = 0.1
CHECKED_PROMPTS, CHECKED_ROWS = 64, 48
BANK_PROMPTS, BANK_NUMBERS = 512, 2**21  # at most 8 MB of float32
BANK_ROWS = 320  # the pages' longest context, and its queries


def prior(
    function: Sampler, noise: float | tuple[float, float] | None = None, *, name: str | None = None
) -> Task:
    """A task from `function(rng, n)`, which returns x as (n,) or (n, d), and noiseless values (n,).

    Labels get Gaussian noise of this size, or of a size log-uniform in (low, high). It is 0.1 by
    default; values that are all 0 or 1 are classes, and get none. Take all randomness from `rng`.
    """
    require(
        callable(function),
        f"prior takes a function (rng, n) that returns x and f, not {type(function).__name__}.",
    )
    own_name = getattr(getattr(function, "func", function), "__name__", "<lambda>")
    label = checked(name, str | None, "name") or own_name.replace("<lambda>", "your prior")
    return UserPrior(function, _profile(function, label, noise))


class UserPrior(Sampled):
    def __init__(self, function: Sampler, profile: Profile, source: str | None = None) -> None:
        super().__init__(profile)
        self.function, self.source = function, source  # `file.py::name`, if it came from one
        self._key = uuid.uuid4().hex  # two functions may agree on the checked draws alone

    @property
    def key(self) -> str:
        return self._key

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        if not count:  # a part of a mixture may get no prompt
            return np.empty((0, n, self.d)), np.empty((0, n))
        return _draws(self.function, str(self), rng, count, n, self.d)

    @cached_property
    def bank(self) -> Bank:
        count = min(BANK_PROMPTS, max(8, BANK_NUMBERS // (BANK_ROWS * (self.d + 1))))
        x, f = self.functions(np.random.default_rng([0, 0, 7]), count, BANK_ROWS)
        centre, scale = self.x_units  # centred first, since float32 would blur years or offsets
        draws: Any = np.concatenate([(x - centre) / scale, f[..., None] - self.label_centre], -1)
        return Bank(self.profile, draws.astype(np.float32))

    def to_settings(self) -> dict[str, Any]:
        return self.bank.to_settings()

    def to_recipe(self) -> dict[str, Any]:
        low, high = self.noise_range
        return {"name": self.source or str(self), "noise": low if low == high else [low, high]}


def prior_in_file(path: Path, attribute: str, settings: Mapping[str, Any]) -> Task:
    """The function, or the result of `prior`, that a Python file defines. This runs the file."""
    for setting in settings.keys() - {"noise"}:
        raise unknown(f"setting of the prior {attribute}:", setting, ["noise"])
    found, noise = defined_in(path, attribute), settings.get("noise")
    source = f"{path.resolve()}::{attribute}"
    if isinstance(found, UserPrior):
        levels = found.profile.noise if noise is None else _levels(noise)
        profile = replace(found.profile, noise=levels, binary=found.binary and not any(levels))
        return UserPrior(found.function, profile, source)
    if isinstance(found, Task):
        return found
    require(callable(found), f"{attribute} in {path.name} is not a function (rng, n) -> (x, f).")
    return UserPrior(found, _profile(found, attribute, noise), source)


def _levels(noise: Any) -> tuple[float, ...]:
    levels = checked(noise, float | tuple[float, ...], "noise")
    levels = levels if isinstance(levels, tuple) else (levels, levels)
    require(len(levels) == 2, f"noise is one number or a (low, high) range, not {noise!r}.")
    return levels


def _profile(function: Sampler, label: str, noise: Any) -> Profile:
    """Check the function, and measure the size of what it draws."""
    _, _, d = _draws(function, label, np.random.default_rng(0), 1, 7)[0].shape
    (x, f), again = (
        _draws(function, label, np.random.default_rng(0), CHECKED_PROMPTS, CHECKED_ROWS, d)
        for _ in range(2)
    )
    require(
        np.array_equal(x, again[0]) and np.array_equal(f, again[1]),
        f"The prior {label} gave different draws from the same seed. Take all randomness from its "
        "first argument, rng, and none from np.random, random or torch.",
    )
    classes = bool(is_binary(f.ravel()) and f.any() and not f.all())
    levels = _levels((0.0 if classes else USUAL_NOISE) if noise is None else noise)
    rows = x.reshape(-1, d)
    low, high, spread = rows.min(0), rows.max(0), rows.std(0)
    gaussian = bool(((high - low) / 2 > 2.5 * spread).any())  # uniform x reaches 1.73 deviations
    centre, scale = (rows.mean(0), spread) if gaussian else ((high + low) / 2, (high - low) / 2)
    # Rounded, so that uniform(−1, 1) is recognised as just that.
    step = 10.0 ** np.floor(np.log10(np.where(scale > 0, scale, 1.0) / 2) - (not gaussian))
    centre, scale = (np.round(part / step) * step + 0.0 for part in (centre, scale))
    in_order = bool((np.diff(x[..., 0]) >= 0).all() and spread[0] > 0)
    if in_order:
        warnings.warn(
            f"The prior {label} returns x sorted, so a study that holds out a prompt's last rows "
            "measures extrapolation. If that is not meant, return the rows in random order.",
            stacklevel=3,
        )
    offset = float(f.mean()) if abs(f.mean()) > f.std() and not classes else 0.0
    return Profile(
        label,
        hashlib.sha256(np.append(x, f).astype("<f4").tobytes()).hexdigest()[:16],
        levels,
        binary=classes and not any(levels),
        gaussian_x=gaussian,
        sorted_x=in_order,
        x_centre=tuple(centre.tolist()),
        x_scale=tuple(np.where(scale > 0, scale, 1.0).tolist()),
        label_centre=offset,
        label_scale=float(np.sqrt(np.mean((f - offset) ** 2))) or 1.0,
    )


def _draws(
    function: Sampler,
    label: str,
    rng: np.random.Generator,
    count: int,
    n: int,
    d: int | None = None,
) -> tuple[Array, Array]:
    """x (count, n, d) and f (count, n). Each prompt has its own stream of random numbers."""
    pairs = [_draw(function, label, stream, n) for stream in rng.spawn(count)]
    widths = {x.shape[1] for x, _ in pairs} | ({d} if d else set())
    require(
        len(widths) == 1,
        f"The prior {label} draws x with {min(widths)} columns and with {max(widths)}. "
        "Keep their number the same in every draw.",
    )
    return np.stack([x for x, _ in pairs]), np.stack([f for _, f in pairs])


def _draw(function: Sampler, label: str, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    try:
        drawn = function(rng, n)
    except Exception as error:
        raise InputError(
            f"The prior {label} failed for n = {n}, with {type(error).__name__}: "
            f"{str(error).rstrip('.')}. It is called as {label}(rng, n), with a NumPy Generator."
        ) from error
    require(
        isinstance(drawn, tuple | list) and len(drawn) == 2,
        f"The prior {label} must return two arrays: x, and the noiseless values f.",
    )
    x, f = (
        as_numbers(v, f"The {part} of the prior {label}")
        for part, v in zip("xf", drawn, strict=True)
    )
    require(
        x.ndim in (1, 2) and len(x) == n and x.size,
        f"For n = {n}, the prior {label} must return x of shape ({n},) or ({n}, d), not {x.shape}.",
    )
    require(
        f.shape in ((n,), (n, 1)),
        f"For n = {n}, the prior {label} must return f of shape ({n},), not {f.shape}.",
    )
    return x.reshape(n, -1), f.reshape(n)
