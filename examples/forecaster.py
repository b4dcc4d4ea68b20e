"""Chronos-Bolt as a learner that forecasts, with its quantiles.

    pip install '.[pretrained]'
    smootherlab serve examples/forecaster.py::learner

The weights come from the Hugging Face hub; CHRONOS_WEIGHTS names another model or a folder.
"""

import os

import torch
from chronos import BaseChronosPipeline
from torch import Tensor

import smootherlab as sl

WEIGHTS = os.environ.get("CHRONOS_WEIGHTS", "amazon/chronos-bolt-tiny")


class Forecaster:
    """It reads the labels in the order of x, as a series with even steps."""

    name = "Chronos-Bolt"
    dimension = 1
    batched = False
    forecasts = True

    def __init__(self) -> None:
        pipeline = BaseChronosPipeline.from_pretrained(WEIGHTS)
        self.network = pipeline.inner_model.eval().requires_grad_(False)
        self.quantiles = tuple(pipeline.quantiles)
        self.max_n = self.network.chronos_config.context_length

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """(q, 9) quantiles, at the step that is nearest to each query."""
        times, order = x[:, 0].sort(stable=True)
        forecast = self.network(context=y[order].float()[None]).quantile_preds[0].T
        step = (times[-1] - times[0]) / (len(x) - 1) if times[-1] > times[0] else 1.0
        ahead = ((x_query[:, 0] - times[-1]) / step).round().clamp(min=1).long()
        if ahead.max() > len(forecast):
            raise sl.InputError(f"It forecasts {len(forecast)} steps ahead. Ask for an earlier x.")
        return torch.as_tensor(forecast[ahead - 1])


learner = Forecaster()
