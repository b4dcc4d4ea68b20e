"""A user's function `(rng, n) -> (x, f)` as a task."""

import hashlib
import inspect
import random
import re
import uuid
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..inputs import Array, as_numbers
from ..labels import is_binary
from ..scripts import defined_in
from ..settings import checked, require, unknown
from .bank import Bank, Profile, Sampled
from .base import Task

Sampler = Callable[..., tuple[Any, Any]]

USUAL_NOISE = 0.1
CHECKED_PROMPTS, CHECKED_ROWS = 64, 48
BANK_PROMPTS, BANK_NUMBERS = 512, 2**21  # at most 8 MB of float32
BANK_ROWS = 320  # the pages' longest context, and its queries
# Found in a name or a keyword that its code uses:
SEEDING = re.compile("seed|default_rng|Random|Generator|random_state|PRNGKey")


def prior(
    function: Sampler | str,
    noise: float | tuple[float, float] | None = None,
    *,
    name: str | None = None,
    **settings: Any,
) -> Task:
    """A task from `function(rng, n)`, which returns x as (n,) or (n, d), and noiseless values (n,).

    Labels get Gaussian noise of this size, or of a size log-uniform in (low, high). It is 0.1 by
    default; values that are all 0 or 1 are classes, and get none. Take all randomness from `rng`.
    Other settings go to the function. Text such as "linear:d=4" gives that built-in task.
    """
    if isinstance(function, str):
        from . import task_from  # it imports this file

        require(name is None, "A built-in task keeps its own name. Leave name out.")
        task, changes = task_from(function), settings | ({} if noise is None else {"noise": noise})
        return task_from(task.to_settings() | changes) if changes else task
    require(
        callable(function),
        "prior takes a function (rng, n) that returns x and f, or a task's name, "
        f"not {type(function).__name__}.",
    )
    own_name = getattr(getattr(function, "func", function), "__name__", "<lambda>")
    label = checked(name, str | None, "name") or own_name.replace("<lambda>", "your prior")
    return UserPrior(function, label, noise, settings)


class UserPrior(Sampled):
    def __init__(
        self,
        function: Sampler,
        title: str,
        noise: Any,
        settings: Mapping[str, Any],
        source: str | None = None,  # `file.py::name`, if it came from one
    ) -> None:
        _require_settings(function, title, settings)
        self.function, self.title, self.source = function, title, source
        self.noise, self.settings = noise, dict(settings)
        self._sampler = partial(function, **settings)
        super().__init__(_profile(self._sampler, _label(title, settings), noise))
        self._key = uuid.uuid4().hex  # two functions may agree on the checked draws alone

    @property
    def key(self) -> str:
        return self._key

    def functions(self, rng: np.random.Generator, count: int, n: int) -> tuple[Array, Array]:
        if not count:  # a part of a mixture may get no prompt
            return np.empty((0, n, self.d)), np.empty((0, n))
        return _draws(self._sampler, str(self), rng, count, n, self.d)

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
        noise = low if low == high else [low, high]
        return {"name": self.source or self.title, "noise": noise, **self.settings}


def prior_in_file(path: Path, attribute: str, settings: Mapping[str, Any]) -> Task:
    """The function, or the result of `prior`, that a Python file defines. This runs the file."""
    found, source = defined_in(path, attribute), f"{path.resolve()}::{attribute}"
    noise, own = settings.get("noise"), {k: v for k, v in settings.items() if k != "noise"}
    if isinstance(found, UserPrior):
        noise = found.noise if noise is None else noise
        return UserPrior(found.function, found.title, noise, found.settings | own, source)
    if isinstance(found, Task):
        require(
            not settings, f"{attribute} is a finished task. Change its settings in {path.name}."
        )
        return found
    require(callable(found), f"{attribute} in {path.name} is not a function (rng, n) -> (x, f).")
    return UserPrior(found, attribute, noise, own, source)


def _require_settings(function: Sampler, title: str, settings: Mapping[str, Any]) -> None:
    """Each must be a parameter of the function, after rng and n."""
    parameters = list(inspect.signature(function).parameters.values()) if settings else []
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        known = [each.name for each in parameters[2:]]
        for setting in settings.keys() - set(known):
            raise unknown(f"setting of the prior {title}:", setting, ["noise", *known])


def _label(title: str, settings: Mapping[str, Any]) -> str:
    """`waves:rate=3`. Files keep it, so an array, or text such as a path, is shown by name only."""
    shown = [
        f"{k}={v}" if isinstance(v, int | float | np.number) or str(v).isidentifier() else k
        for k, v in settings.items()
    ]
    return f"{title}:{','.join(shown)}" if shown else title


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
    seeds = any(map(SEEDING.search, _names_in(function))) and _draws_only_x(function, label, x)
    require(
        ((x != x[0]).any() or (f != f[0]).any())
        and not (seeds or _sets_global_seed(function, label)),
        f"The prior {label} sets a seed of its own or ignores rng, so it may draw the same "
        "function every time. Remove the seed, and take all randomness from its first argument, as "
        "in rng.uniform(2, 6). Draw whatever is meant to stay fixed once, outside the prior.",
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
            stacklevel=4,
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


def _sets_global_seed(function: Sampler, label: str) -> bool:
    """Whether it leaves a global generator in one state, whatever that and `rng` were before."""
    before, after = (np.random.get_state(), random.getstate()), []  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        for seed in range(12):  # enough that a seed from a small pool differs
            for reseed in (np.random.seed, random.seed, torch.default_generator.manual_seed):
                reseed(seed + 2**31)
            _draw(function, label, np.random.default_rng(seed), 7)
            after.append((np.random.random(), random.random(), torch.rand(1).item()))  # noqa: NPY002
    np.random.set_state(before[0])  # noqa: NPY002
    random.setstate(before[1])
    return any(len(set(states)) == 1 for states in zip(*after, strict=True))


def _names_in(function: Any, levels: int = 3) -> set[str]:
    """Those that its code uses, and the code of the user's functions that it calls."""
    function = getattr(function, "func", function)
    if not inspect.isfunction(function := getattr(function, "__func__", function)):
        return _names_in(type(function).__call__, levels - 1) if levels else set()
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)  # its lambdas and comprehensions
    keywords = [each for code in codes for each in code.co_consts if isinstance(each, tuple)]
    names = {str(name) for some in (*keywords, *(c.co_names for c in codes)) for name in some}
    helpers = [*map(function.__globals__.get, names)]
    helpers += inspect.getclosurevars(function).nonlocals.values()
    for helper in helpers if levels else ():
        if getattr(helper, "__module__", None) == function.__module__:
            names |= _names_in(helper, levels - 1)
    return names


def _draws_only_x(function: Sampler, label: str, x: Array) -> bool:
    """Whether all that it takes from rng is one number a row, for columns of x that vary."""
    rng, taken, n = np.random.default_rng(0), [], 47

    class Counting:
        def __getattr__(self, name: str) -> Any:
            def counted(*arguments: Any, **options: Any) -> Any:
                taken.append(getattr(rng, name)(*arguments, **options))
                return taken[-1]

            return counted

    with suppress(InputError):  # it needs a true Generator, so this cannot be known
        _draw(function, label, Counting(), n)
        columns, rest = divmod(sum(map(np.size, taken)), n)
        return not rest and columns <= int((x != x[0]).any((0, 1)).sum())
    return False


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


def _draw(function: Sampler, label: str, rng: Any, n: int) -> tuple[Array, Array]:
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
