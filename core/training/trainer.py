"""One training run in memory, a step at a time."""

import copy
import math
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..learners.network import NetworkLearner
from ..models.transformer import initialised
from .muon import Muon
from .objective import Objective
from .recipe import Recipe

SNAPSHOTS = 25


def snapshot_steps(steps: int) -> set[int]:
    return {round(step) for step in np.geomspace(1, steps, SNAPSHOTS)}


def _fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and native is not None and bool(native())


class Trainer:
    """Muon on the blocks' matrices and AdamW on the rest; warm-up, then linear decay."""

    def __init__(self, recipe: Recipe, device: str = "cpu") -> None:
        self.recipe, self.device = recipe, torch.device(device)
        self.objective = Objective(recipe)
        self.pool = self.objective.pool()
        self.network = initialised(recipe.model, recipe.seed).to(self.device)
        automatic = recipe.precision == "auto" and _fast_bfloat16(self.device)
        self.bfloat16 = automatic or recipe.precision == "bfloat16"
        matrices = [weight for weight in self.network.blocks.parameters() if weight.ndim == 2]
        others = [w for w in self.network.parameters() if all(w is not m for m in matrices)]
        self.optimisers: list[torch.optim.Optimizer] = [
            Muon(matrices, recipe.weight_decay, torch.bfloat16 if self.bfloat16 else torch.float32),
            torch.optim.AdamW(
                others, betas=(0.9, 0.98), weight_decay=0.0, fused=self.device.type != "mps"
            ),
        ]
        prompt = recipe.task.draw(np.random.default_rng(0), 1, recipe.n)[0]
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
        self._snapshot_steps = snapshot_steps(recipe.steps)

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return len(self.log["loss"])

    @property
    def finished(self) -> bool:
        return self.step >= self.recipe.steps

    def advance(self) -> None:
        started = time.perf_counter()
        prompts = self.objective.prompts(self.step, self.pool)
        with torch.enable_grad():
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                loss = self.objective.loss(self.network, prompts)
            self.network.zero_grad()
            loss.backward()
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        if not math.isfinite(loss.item() + size.item()):
            raise InputError(
                f"Training diverged at step {self.step + 1}. Lower the recipe's learning_rate."
            )
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self._rate()
            optimiser.step()
        self.log["loss"].append(_short(loss.item()))
        if (floor := self.objective.floor(prompts)) is not None:
            self.log["floor"].append(_short(floor))
        if self.step in self._snapshot_steps:
            self.log["snapshots"].append(self._snapshot())
        self.log["seconds"] += time.perf_counter() - started

    def _rate(self) -> float:
        steps, warmup = self.recipe.steps, max(1.0, self.recipe.warmup * self.recipe.steps)
        rising, falling = (self.step + 1) / warmup, (steps - self.step) / max(1.0, steps - warmup)
        return self.recipe.learning_rate * min(rising, falling, 1.0)

    def _snapshot(self) -> dict[str, Any]:
        """df and the row of J at the origin, on the log's fixed prompt."""
        x, y = (torch.tensor(self.log["prompt"][part]) for part in "xy")
        network = self.network if self.device.type == "cpu" else copy.deepcopy(self.network).cpu()
        with torch.no_grad():
            queries = torch.cat([x, torch.zeros_like(x[:1])])
            rows = NetworkLearner(network, "training", self.recipe.task).jacobian(x, y, queries)
        return {
            "step": self.step,
            "df": _short(rows[:-1].trace().item()),
            "slice": [_short(weight) for weight in rows[-1].tolist()],
        }

    def state(self) -> dict[str, Tensor]:
        """Weights and optimiser moments: with the log, all that a run needs to go on."""
        tensors = {f"network/{name}": w for name, w in self.network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": m for name, m in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor], log: dict[str, Any]) -> None:
        weights: dict[str, Tensor] = {}
        moments: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.optimisers]
        for key, tensor in tensors.items():
            owner, *path = key.split("/")
            if owner == "network":
                weights[path[0]] = tensor
            else:
                moments[int(owner)].setdefault(int(path[0]), {})[path[1]] = tensor.clone()
        self.network.load_state_dict(weights)
        for optimiser, state in zip(self.optimisers, moments, strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        self.log = log

    def header(self) -> dict[str, Any]:
        """The checkpoint header of the model as it stands."""
        recipe = self.recipe.to_settings()
        return {
            "kind": "transformer",
            "architecture": recipe["model"],
            "task": recipe["task"],
            "trained_n": self.recipe.trained_n,
            "recipe": recipe,
            "log": self.log,
        }


def _short(value: float) -> float:
    return float(f"{value:.5g}")
