"""The estimator after each layer: its kernel, df and risk, and the algorithm it is nearest to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from ..diagnostics import basic
from ..diagnostics.evaluation import mean_and_error
from ..diagnostics.prompts import sample
from ..inputs import Array
from ..learners.base import Learner
from ..learners.tensors import chunks, differentiating
from ..progress import track
from ..settings import checked, require
from ..tasks import Prompt, Task
from . import trials
from .activations import hidden_states, original
from .anatomy import anatomy, spread
from .iterations import Iterations
from .readout import KINDS, Basis, Kind, Readout, as_read
from .regression import Regression

PROMPTS = 360
STAND_IN_TERMS = 12  # for curves that are not polynomials


@dataclass(frozen=True)
class Readouts:
    """`table` has a row per layer and kind of read-out.

    risk and shuffled_risk are means over held-out prompts, each with its standard error.
    df and the nearest algorithms describe the kernel on `prompt`.
    """

    label: str
    table: pd.DataFrame
    prompt: Prompt = field(repr=False)
    kernels: Mapping[tuple[int, Kind], Array] = field(repr=False)  # (n, n) each
    model_kernel: Array = field(repr=False)  # of the whole model
    model_risk: float
    basis: Basis
    rate: float  # of the gradient steps
    fitted_on: int  # prompts
    scored_on: int
    _model: Learner = field(repr=False)
    _weights: Mapping[tuple[int, Kind], tuple[Array, Array]] = field(repr=False)

    def learner(self, layer: int, kind: Kind = "bilinear") -> Learner:
        """One read-out, as a learner that every diagnostic takes."""
        key = checked(layer, int, "layer"), checked(kind, Kind, "kind")
        layers = ", ".join(map(str, self.table.layer.unique()))
        require(key in self._weights, f"Layer {layer} was not read out. Choose from: {layers}.")
        return Readout(self._model, *key, self.basis, *self._weights[key])


def readouts(
    learner: Learner,
    task: Task,
    n: int,
    noise: float | None,
    seed: int,
    prompts: int = PROMPTS,
    layers: Sequence[int] | None = None,
) -> Readouts:
    """Fit each read-out to the model's own final answer, and score it against the true function.

    That target carries no noise, so few prompts suffice, and a layer that already holds
    the answer is read exactly.
    """
    prompt = sample(task, n, noise, seed)
    basis, iterations = _comparison(learner, task, prompt)
    parts = anatomy(learner, task.d)
    layers, q = layers or spread(parts.quick_depth), 16 if parts.queries_share_a_pass else 6
    fitting = trials.draw(task, trials.stream(seed, trials.FITTING), prompts, n, q, noise)
    held_out = trials.draw(task, trials.stream(seed, trials.HELD_OUT), prompts // 3, n, q, noise)
    fitted, controls = _fitted(learner, fitting, layers, basis, seed)
    states = held_out.states(learner, layers)
    kernels = _kernels(learner, fitted, prompt)

    def risk(readout: Readout) -> tuple[float, float]:
        output = readout.read(states[readout.layer], *basic.tensors(held_out.y, held_out.x_query))
        return mean_and_error(held_out.losses(output.numpy()))

    rows = []
    for key, kernel in kernels.items():
        row = {"layer": key[0], "kind": key[1], "df": np.trace(kernel)}
        row["risk"], row["risk_se"] = risk(fitted[key])
        row["shuffled_risk"], row["shuffled_risk_se"] = risk(controls[key])
        for name, count, nearest in (
            ("gradient", "steps", iterations.gradient_steps(kernel)),
            ("newton", "iterations", iterations.newton_iterations(kernel)),
        ):
            row[f"{name}_{count}"] = nearest.rounds
            row[f"{name}_gain"], row[f"{name}_unexplained"] = nearest.gain, nearest.unexplained
        rows.append(row)
    return Readouts(
        label=learner.label,
        table=pd.DataFrame(rows),
        prompt=prompt,
        kernels=kernels,
        model_kernel=basic.jacobian(learner, prompt.x, prompt.y),
        model_risk=float(held_out.losses(held_out.answers(learner)).mean()),
        basis=basis,
        rate=iterations.rate,
        fitted_on=len(fitting),
        scored_on=len(held_out),
        _model=learner,
        _weights={key: (r.matrix.numpy(), r.offset.numpy()) for key, r in fitted.items()},
    )


def _comparison(learner: Learner, task: Task, prompt: Prompt) -> tuple[Basis, Iterations]:
    """A learner that states its own descent is held against that; any other, its task's ridge."""
    if hasattr(source := original(learner), "algorithm"):
        loop = source.algorithm(*prompt.x.shape)
        if hasattr(loop, "ridge"):
            return Basis(), Iterations(prompt.x, loop.ridge, loop.rate)
    if task.gaussian_x:
        basis = Basis(scale=task.label_scale / task.d**0.5)
    else:
        basis = Basis(max(getattr(part, "terms", STAND_IN_TERMS) for part in task.components))
    return basis, Iterations(basis(prompt.x), prompt.noise**2 / len(prompt.y))


def _fitted(
    learner: Learner, fitting: trials.Trials, layers: Sequence[int], basis: Basis, seed: int
) -> tuple[dict[tuple[int, Kind], Readout], dict[tuple[int, Kind], Readout]]:
    """The read-outs, and controls fitted with each prompt given another prompt's answers."""
    targets, states = fitting.answers(learner), fitting.states(learner, layers)
    if learner.traits.binary:
        targets = torch.from_numpy(targets).logit(1e-6).numpy()
    shuffled = trials.stream(seed, trials.SHUFFLING).permutation(targets)
    fitted, controls = {}, {}
    for layer in track(layers):
        hidden = as_read(learner, states.pop(layer)).numpy()
        for kind in KINDS:
            regression = Regression(hidden, basis.multipliers(fitting.x_query, kind))
            fitted[layer, kind], controls[layer, kind] = (
                Readout(learner, layer, kind, basis, *regression.fit(values))
                for values in (targets, shuffled)
            )
    return fitted, controls


def _kernels(
    learner: Learner, fitted: Mapping[tuple[int, Kind], Readout], prompt: Prompt
) -> dict[tuple[int, Kind], Array]:
    """Every read-out's J. Each query has its own copy of y, and all share one forward pass."""
    x, y = basic.tensors(prompt.x, prompt.y)
    n, layers = len(y), {layer for layer, _ in fitted}
    kernels = {key: np.empty((n, n)) for key in fitted}
    with differentiating():
        for part in track(chunks(n, anatomy(learner, x.shape[1]).batch_size(n, 1))):
            queries = x[part, None]
            labels = y.repeat(len(queries), 1).requires_grad_()
            states = hidden_states(learner, layers, x.expand(len(queries), -1, -1), labels, queries)
            for key, readout in fitted.items():
                output = readout.read(states[readout.layer], labels, queries).sum()
                (rows,) = torch.autograd.grad(output, labels, retain_graph=True)
                kernels[key][part] = basic.finite(readout, rows)
    return kernels
