"""One training run in memory, a step at a time."""

import copy
import math
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..checkpoints.native import Header, Tensors, network_learner, without_prefix
from ..errors import InputError
from ..learners.base import Learner
from ..models import transformer
from ..models.cells import network as cells
from ..statistics import mean_and_error
from .cell_objective import CellObjective
from .devices import has_fast_bfloat16
from .muon import Muon
from .objective import Objective
from .recipe import Recipe

LOGGED_STEPS = 25  # at which df is measured


def log_spaced(steps: int, count: int) -> set[int]:
    return {round(step) for step in np.geomspace(1, steps, count)}


class Trainer:
    """Muon on the blocks' matrices and AdamW on the rest; warm-up, then linear decay."""

    def __init__(self, recipe: Recipe, device: str = "cpu") -> None:
        self.recipe, self.device = recipe, torch.device(device)
        self.objective: Objective | CellObjective
        self.network: transformer.Transformer | cells.CellNetwork
        if isinstance(recipe.model, cells.CellArchitecture):
            self.objective = CellObjective(recipe)
            self.network = cells.initialised(recipe.model, recipe.seed)
        else:
            self.objective = Objective(recipe)
            self.network = transformer.initialised(recipe.model, recipe.seed)
        self.network.to(self.device)
        automatic = recipe.precision == "auto" and has_fast_bfloat16(self.device)
        self.bfloat16 = automatic or recipe.precision == "bfloat16"
        matrices = [weight for weight in self.network.blocks.parameters() if weight.ndim == 2]
        others = [w for w in self.network.parameters() if all(w is not m for m in matrices)]
        self.optimisers: list[torch.optim.Optimizer] = [
            Muon(matrices, recipe.weight_decay, torch.bfloat16 if self.bfloat16 else torch.float32),
            torch.optim.AdamW(
                others, betas=(0.9, 0.98), weight_decay=0.0, fused=self.device.type != "mps"
            ),
        ]
        prompt = recipe.task.draw(np.random.default_rng(0), 1, recipe.measured_n)[0]
        self.log: dict[str, Any] = {
            "loss": [],
            "floor": [],
            "seconds": 0.0,
            "device": self.device.type,
            "threads": torch.get_num_threads(),
            "bfloat16": self.bfloat16,
            "prompt": {"x": prompt.x.tolist(), "y": prompt.y.tolist()},
            "snapshots": [],
        }
        self._earlier_weights: Tensors = {}  # named as in a checkpoint
        self._logged_steps = log_spaced(recipe.steps, LOGGED_STEPS)
        self._kept_steps = log_spaced(recipe.steps, recipe.snapshots + 1) - {recipe.steps}

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return len(self.log["loss"])

    @property
    def finished(self) -> bool:
        return self.step >= self.recipe.steps

    def advance(self) -> None:
        started = time.perf_counter()
        with torch.enable_grad():
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                loss, floor = self.objective.at_step(self.network, self.step)  # type: ignore[arg-type]
            self.network.zero_grad()
            loss.backward()
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        if not math.isfinite(loss.item() + size.item()):
            raise InputError(
                f"Training diverged at step {self.step + 1}. Lower the recipe's learning_rate."
            )
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self._rate()
            optimiser.step()
        self.log["loss"].append(_short(loss.item()))
        if floor is not None:
            self.log["floor"].append(_short(floor))
        if self.step in self._logged_steps:
            self.log["snapshots"].append(self._measure())
        if self.recipe.snapshots and self.step in self._kept_steps:
            self._earlier_weights |= {
                f"snapshots/{self.step}/{name}": weight.to("cpu", copy=True)
                for name, weight in self.network.state_dict().items()
            }
        self.log["seconds"] += time.perf_counter() - started

    def _rate(self) -> float:
        steps, warmup = self.recipe.steps, max(1.0, self.recipe.warmup * self.recipe.steps)
        rising, falling = (self.step + 1) / warmup, (steps - self.step) / max(1.0, steps - warmup)
        return self.recipe.learning_rate * min(rising, falling, 1.0)

    def _measure(self) -> dict[str, Any]:
        """df and the central row of J on the log's prompt, and the mean df over other prompts."""
        task, n = self.recipe.task, self.recipe.measured_n
        routes = self._learner("training", self.network.state_dict(), {}).derivatives
        x, y = (torch.tensor(self.log["prompt"][part], dtype=torch.float64) for part in "xy")
        rows = routes.jacobian(x, y, torch.cat([x, torch.from_numpy(task.x_units[0])[None]]))
        others = task.draw(np.random.default_rng(1), min(8, max(3, 1024 // n)), n)
        prompts = zip(torch.from_numpy(others.x), torch.from_numpy(others.y), strict=True)
        mean, error = mean_and_error([routes.degrees_of_freedom(*p).item() for p in prompts])
        return {
            "step": self.step,
            "df": _short(rows[:-1].trace().item()),
            "mean_df": _short(mean),
            "mean_df_se": _short(error),
            "slice": [_short(weight) for weight in rows[-1].tolist()],
        }

    def learner(self, name: str = "model") -> Learner:
        """The model as it stands, with its log and snapshots. Later steps leave it unchanged."""
        history = {"recipe": self.recipe.to_settings(), "log": copy.deepcopy(self.log)}
        return self._learner(name, self.network.state_dict() | self._earlier_weights, history)

    def _learner(self, name: str, tensors: Tensors, history: Header) -> Learner:
        recipe = self.recipe
        return network_learner(recipe.model, tensors, name, recipe.task, recipe.trained_n, history)

    def state(self) -> Tensors:
        """Weights and optimiser moments: with the log, all that a run needs to go on."""
        weights = self.network.state_dict() | self._earlier_weights
        tensors = {f"network/{name}": weight for name, weight in weights.items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": m for name, m in moments.items()}
        return tensors

    def restore(self, tensors: Tensors, log: dict[str, Any]) -> None:
        weights = without_prefix(tensors, "network/")
        self.network.load_state_dict(
            {name: weights.pop(name) for name in self.network.state_dict()}
        )
        for number, optimiser in enumerate(self.optimisers):
            moments: dict[int, dict[str, Tensor]] = {}
            for key, tensor in without_prefix(tensors, f"{number}/").items():
                index, name = key.split("/")
                moments.setdefault(int(index), {})[name] = tensor.clone()
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        self.log, self._earlier_weights = log, weights


def _short(value: float) -> float:
    return float(f"{value:.5g}")
