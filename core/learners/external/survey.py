"""What a model can take and give, found on made-up prompts where the user has not said."""

from dataclasses import replace

import torch
from torch import Tensor

from ...errors import InputError
from ..traits import Traits
from .adapter import Adapter
from .functions import Function
from .signatures import NotCausal

ROWS, FEW_ROWS, MANY_ROWS = 12, 3, 512
COLUMNS = range(1, 33)


def next_places(x: Tensor, count: int = 8) -> Tensor:
    """A forecaster's queries: the last row, with its first column moved on by the mean spacing."""
    spacing = float(x[:, 0].max() - x[:, 0].min()) / max(len(x) - 1, 1) or 1.0
    places = x[x[:, 0].argmax()].repeat(count, 1)
    places[:, 0] += spacing * torch.arange(1, count + 1)
    return places


def made_up(traits: Traits, n: int, d: int) -> tuple[Tensor, Tensor, Tensor]:
    """A prompt in the units of the model's task, if it has one."""
    generator, task = torch.Generator().manual_seed(0), traits.task
    x = 2 * torch.rand(n + 2, d, generator=generator, dtype=torch.float64) - 1
    y = torch.randn(n, generator=generator, dtype=torch.float64)
    if task is not None and task.d == d:
        centre, scale = map(torch.from_numpy, task.x_units)
        x, y = centre + scale * x, task.label_centre + task.label_scale * y
    if traits.binary:
        y = torch.arange(n, dtype=torch.float64) % 2
    return x[:n], y, next_places(x[:n], 2) if traits.forecasts else x[n:]


def refusal(adapter: Adapter, traits: Traits, n: int, d: int) -> InputError | None:
    """Why the model does not answer a prompt of this size, if it does not."""
    try:
        adapter.trial(*made_up(traits, n, d), recheck=False)
    except NotCausal:
        raise
    except InputError as error:
        return error
    return None


def first_size(adapter: Adapter, traits: Traits) -> tuple[int, int] | None:
    """Rows and columns that the model takes."""
    columns, task = adapter.model.columns, traits.task
    known = traits.dimension or (task and task.d) or (columns and len(columns.names))
    for n in (min(ROWS, traits.max_n or ROWS), FEW_ROWS):
        for d in [known] if known else COLUMNS:
            if refusal(adapter, traits, n, d) is None:
                return n, d
    return None


def with_limits(adapter: Adapter, traits: Traits, may_overrun: bool) -> Traits:
    """`may_overrun` allows too long a context, which on a GPU could break every later call."""
    if (size := first_size(adapter, traits)) is None:
        return traits
    n, d = size
    # A model of 5 columns may also take 1, by broadcasting.
    if not traits.dimension and all(refusal(adapter, traits, n, k) for k in COLUMNS if k != d):
        traits = replace(traits, dimension=d)
    if may_overrun and not traits.max_n and refusal(adapter, traits, MANY_ROWS, d):
        most, too_many = n, MANY_ROWS
        while too_many - most > 1:
            middle = (most + too_many) // 2
            refused = refusal(adapter, traits, middle, d)
            most, too_many = (most, middle) if refused else (middle, too_many)
        traits = replace(traits, max_n=most)
    return traits


def gives_distribution(adapter: Adapter, traits: Traits) -> bool:
    if not isinstance(adapter.model, Function):
        return False
    if adapter.model.habits.gives_distribution is None:
        first_size(adapter, traits)
    return bool(adapter.model.habits.gives_distribution)
