"""Small transformers, and stand-ins whose insides are known, for testing the instruments."""

import torch

from smootherlab.learners.base import Learner
from smootherlab.learners.capabilities import Activations
from smootherlab.learners.network import NetworkLearner
from smootherlab.learners.traits import Traits
from smootherlab.models.architecture import Architecture
from smootherlab.models.transformer import initialised
from smootherlab.tasks import task_from

LAYOUTS = ("prefix", "encoder", "interleaved", "joint")


def random_network(layout="prefix", task=None, **settings):
    """Two layers of two heads in float64, with no weight left at zero."""
    positions = 61 if layout == "interleaved" else 0
    settings = {"d": 2, "depth": 2, "width": 8, "heads": 2, "positions": positions} | settings
    network = initialised(Architecture(layout=layout, **settings), 0).double().requires_grad_(False)
    generator = torch.Generator().manual_seed(1)
    for weight in network.parameters():
        weight += 0.3 * torch.randn(weight.shape, generator=generator, dtype=torch.float64)
    return NetworkLearner(network, layout, task and task_from(task), 10)


class Scripted(Learner, Activations):
    """Offers `run` like a transformer, but each layer is a formula for one shared state."""

    depth = 1

    def __call__(self, x, y, x_query):
        return self.run(x[None], y[None], x_query[None])[0]

    def predict_batch(self, x, y, x_query):
        return self.run(x, y, x_query)

    def run(self, x, y, x_query, hook=None):
        hook = hook or (lambda name, layer, value: value)
        n, tokens = y.shape[1], y.shape[1] + x_query.shape[1]
        for layer in range(self.depth + 1):
            if layer:
                hook("attention", layer, y.new_ones(len(y), 1, tokens, n))
            h = hook("residual", layer, self.state(layer, x, y)[:, None].expand(-1, tokens, -1))
        return self.answer(h[:, n:], x, y, x_query)


class NewtonSchulz(Scripted):
    """Layer l holds the least-squares weights after l iterations."""

    depth, traits = 5, Traits(dimension=4)

    def state(self, layer, x, y):
        gram = x.mT @ x
        inverse = gram / torch.linalg.eigvalsh(gram)[:, -1:, None].clamp(min=1e-9) ** 2
        for _ in range(layer):
            inverse = 2 * inverse - inverse @ gram @ inverse
        return (inverse @ x.mT @ y[..., None])[..., 0]

    def answer(self, h, x, y, x_query):
        return (h * x_query).sum(-1)


class Shrinker(Scripted):
    """Coordinate 0 of layer 1 is the log of the residuals' size. The rest say nothing of it.

    It predicts least squares times 0.5 − `heeds`·(that coordinate).
    """

    traits = Traits(dimension=2)

    def __init__(self, heeds):
        self.heeds = heeds

    def state(self, layer, x, y):
        residuals = y - (x @ torch.linalg.pinv(x) @ y[..., None])[..., 0]
        size = residuals.detach().square().mean(1, keepdim=True).add(1e-12).log() / 2
        return torch.cat([size * layer, 0.1 * x.flatten(1)[:, :1].expand(-1, 99).sin()], 1)

    def answer(self, h, x, y, x_query):
        fitted = (x_query @ torch.linalg.pinv(x) @ y[..., None])[..., 0]
        return (0.5 - self.heeds * h[..., 0]) * fitted
