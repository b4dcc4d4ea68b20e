"""Small prompts on which a user's model is tried."""

import torch
from torch import Tensor, nn

from ..traits import Traits
from .model import Prompt


def spread_over(count: int, most: int) -> Tensor:
    """Up to `most` evenly spaced indices."""
    return torch.linspace(0, count - 1, min(count, most), dtype=torch.float64).round().long()


def next_places(x: Tensor, count: int = 8) -> Tensor:
    """A forecaster's queries: the last row, with its first column moved on by the mean spacing."""
    spacing = float(x[:, 0].max() - x[:, 0].min()) / max(len(x) - 1, 1) or 1.0
    places = x[x[:, 0].argmax()].repeat(count, 1)
    places[:, 0] += spacing * torch.arange(1, count + 1)
    return places


def likely_widths(model: object, traits: Traits) -> list[int]:
    """Its stated number of columns; else 1, or what its first linear layer takes, with y or not."""
    if stated := traits.dimension or (traits.task and traits.task.d):
        return [stated]
    layers = model.modules() if isinstance(model, nn.Module) else ()
    first = next((layer.in_features for layer in layers if isinstance(layer, nn.Linear)), 1)
    return [1, *range(first, max(first - 2, 1), -1)]


def made_up(traits: Traits, n: int, d: int | None = None) -> Prompt:
    """A prompt in the units of the model's task, if it has one."""
    generator, task = torch.Generator().manual_seed(0), traits.task
    d = d or traits.dimension or (task.d if task else 1)
    x = 2 * torch.rand(n + 2, d, generator=generator, dtype=torch.float64) - 1
    y = torch.randn(n, generator=generator, dtype=torch.float64)
    if task is not None and task.d == d:
        centre, scale = map(torch.from_numpy, task.x_units)
        x, y = centre + scale * x, task.label_centre + task.label_scale * y
    if traits.binary:
        y = torch.arange(n, dtype=torch.float64) % 2
    return x[:n], y, next_places(x[:n], 2) if traits.forecasts else x[n:]


def probe_batch(x: Tensor, y: Tensor, x_query: Tensor, n: int) -> Prompt:
    """Variants of n of a prompt's rows. All sizes differ, so that no axis broadcasts by chance."""
    rows = spread_over(len(y), n)
    x, y = x[rows], y[rows]
    if y.min() == y.max():  # equal labels would hide most faults
        y[1::2] = 1 - y[0] if y[0] in (0, 1) else y[0] / 2
    b, q = [size for size in range(3, 9) if size not in (n, n + 1, x.shape[1])][:2]
    shrink = (1 - 0.05 * torch.arange(b, dtype=x.dtype))[:, None, None]
    drawn = torch.randint(n, (b, n), generator=torch.Generator().manual_seed(0))
    drawn[0] = torch.arange(n)  # labels are reused, since the model may refuse others
    queries = x_query[spread_over(len(x_query), q)].repeat(q, 1)[:q]
    return shrink * x, y[drawn], shrink * queries
