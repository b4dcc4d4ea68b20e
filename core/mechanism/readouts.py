"""The estimator after each layer, read from its hidden state: its kernel, df and risk."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..constructions.base import Construction
from ..diagnostics import basic
from ..diagnostics.algorithms import Reading, reading
from ..diagnostics.prompts import sample
from ..formatting import counted, listed
from ..inputs import Array, as_noise
from ..labels import is_binary
from ..learners.base import Learner
from ..learners.capabilities import OutputForm
from ..learners.classical.iterative import GradientDescent, Iteration, Newton
from ..learners.tensors import chunks, differentiating, digest, values_of
from ..progress import track
from ..settings import checked, require, whole
from ..statistics import Estimate, mean_and_error
from ..tasks import Prompt, Task
from ..tasks.legendre import legendre_features
from . import sampling
from .activations import activations_of, anatomy, hidden_states, original, spread
from .arguments import FEWEST_PROMPTS, checked_layers, transformer_and_task
from .interventions import FromActivations
from .iterations import nearest_counts
from .regression import Regression

Kind = Literal["linear", "bilinear"]
KINDS: tuple[Kind, ...] = ("linear", "bilinear")
COUNTS = {"gradient": "steps", "newton": "iterations"}
PROMPTS = 360
STAND_IN_TERMS = 12  # for curves that are not polynomials


@dataclass(frozen=True)
class TaskFeatures:
    """The features φ(x) in which a task is linear."""

    terms: int | None = None  # of Legendre polynomials; None for x itself
    centre: tuple[float, ...] = (0.0,)  # of each column of x, so its length is d
    spread: tuple[float, ...] = (1.0,)

    def __str__(self) -> str:
        return "x itself" if self.terms is None else f"the first {self.terms} Legendre polynomials"

    def __call__(self, x: Array) -> Array:
        x = (x - np.array(self.centre)) / np.array(self.spread)
        return x if self.terms is None else legendre_features(x[..., 0], self.terms)

    def multipliers(self, x: Tensor, kind: Kind, form: OutputForm) -> Tensor:
        """What multiplies the hidden state: 1, the model's own terms, and φ(x) if bilinear."""
        features = torch.from_numpy(self(values_of(x)))[..., 1 if self.terms else 0 :]
        ones, terms = features.new_ones(*x.shape[:-1], 1), form.terms.double()
        return torch.cat([ones, terms] if kind == "linear" else [ones, terms, features], -1)


class LayerEstimator(FromActivations):
    """ŷ = (hᵀA + aᵀ)·m(x), with h the query's hidden state and m its multipliers.

    For a classifier that is the logit. It is in the model's `output_form`, so for `smoother` it
    is the correction to the pilot fit.
    """

    def __init__(
        self,
        inner: Learner,
        layer: int,
        kind: Kind,
        basis: TaskFeatures,
        matrix: Array,
        offset: Array,
    ) -> None:
        super().__init__(inner, f"{inner.label}, {kind} read-out of layer {layer}")
        self.layer, self.kind, self.basis = layer, kind, basis
        with torch.inference_mode(False):
            self.matrix, self.offset = torch.tensor(matrix), torch.tensor(offset)

    @cached_property
    def key(self) -> str:
        weights = digest({"matrix": self.matrix, "offset": self.offset})
        return f"read-out {self.layer} {self.basis} {weights} {self.inner.key}"

    def answer(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        states = hidden_states(self.inner, [self.layer], x, y, x_query)
        form = self._activations.output_form(x, y, x_query)
        return self.read(states[self.layer], form, y, x_query)

    def read(self, states: Tensor, form: OutputForm, y: Tensor, x_query: Tensor) -> Tensor:
        """Predictions (b, q) from the queries' states (b, q, width) and their `output_form`."""
        d = x_query.shape[-1]
        require(
            states.shape[-1] == len(self.matrix) and len(self.basis.centre) == d,
            f"{self.label} was fitted on prompts of another dimension than this x, "
            f"which has {counted(d, 'column')}. Fit it again on a task of that d.",
        )
        multipliers = self.basis.multipliers(x_query, self.kind, form)
        weights = self._activations.as_read(states.double()) @ self.matrix + self.offset
        output = form.offset + form.scale * (weights * multipliers).sum(-1)
        if self.traits.binary:
            return output.sigmoid()
        if self.traits.task is not None and self.traits.task.has_binary_part:
            return torch.where(is_binary(y)[:, None], output.clamp(0, 1), output)
        return output


@dataclass(frozen=True)
class Readouts:
    """`table` has a row per layer and kind of read-out.

    df               tr J on `prompt`
    risk, risk_se    the mean of (ŷ − f)² on held-out prompts
    shuffled_risk    the control, fitted with each prompt given another's answers
    gradient_steps, newton_iterations
                     the count whose smoother S is nearest to J, up to a `_gain`: inf if the
                     converged fit is, and NaN if over 90% is unexplained or there is one feature
    …_unexplained    ‖J − gain·S‖²/‖J‖²
    off_diagonal     the share of J that no spectral filter explains

    `factors[layer, kind]` is that read-out's filter at the `eigenvalues` of the features' Φ′Φ/n.
    Both algorithms solve ridge regression with the Bayes penalty, so neither describes a
    classifier. Descent has rate 1/L, or a construction's own.
    """

    label: str
    table: pd.DataFrame
    prompt: Prompt = field(repr=False)
    kernels: Mapping[tuple[int, Kind], Array] = field(repr=False)  # (n, n) each
    model_kernel: Array = field(repr=False)  # of the whole model
    model_risk: float
    basis: TaskFeatures
    eigenvalues: Array = field(repr=False)  # (r,), falling
    factors: Mapping[tuple[int, Kind], Array] = field(repr=False)  # (r,) each
    model_factors: Array = field(repr=False)
    algorithms: tuple[Iteration, Iteration] = field(repr=False)  # whose steps are counted
    rate: float  # of the gradient steps
    depth: int  # of the whole model
    fitted_on: int  # prompts
    scored_on: int
    _model: Learner = field(repr=False)
    _weights: Mapping[tuple[int, Kind], tuple[Array, Array]] = field(repr=False)

    def learner(self, layer: int, kind: Kind = "bilinear") -> Learner:
        """One read-out, as a learner that every diagnostic takes."""
        key = checked(layer, int, "layer"), checked(kind, Kind, "kind")
        layers = listed(self.table.layer.unique(), "or", most=50)
        require(key in self._weights, f"Layer {layer} was not read out. Choose from: {layers}.")
        return LayerEstimator(self._model, *key, self.basis, *self._weights[key])


def readouts(
    learner: Any,
    n: int | None = None,
    noise: float | None = None,
    seed: int = 0,
    task: str | Task | None = None,
    prompts: int = PROMPTS,
    layers: Iterable[int] | None = None,
) -> Readouts:
    """The estimator after each layer, by a linear and a bilinear read-out of the query's state.

    They are fitted to the model's final answers, which carry no noise, on `prompts` prompts, and
    scored against the true function on a third as many others. The result has `.table`,
    `.learner(layer, kind)`, and `.kernels[layer, kind]` on the prompt of `seed`.
    `layers` defaults to the first twelve, or fewer where they have very many heads.
    """
    learner, task, n = transformer_and_task(learner, task, n)
    prompts, layers = whole(prompts, "prompts", FEWEST_PROMPTS), checked_layers(layers, learner, 1)
    noise, seed = None if noise is None else as_noise(noise), whole(seed, "seed", least=0)
    prompt = sample(task, n, noise, seed)
    basis, descent = _comparison(learner, task, prompt)
    parts = anatomy(learner, task.d)
    layers, q = layers or spread(parts.quick_depth), 16 if parts.queries_share_a_pass else 6
    counts = prompts, prompts // 3
    fitting, held_out = sampling.draw_fitting_and_held_out(task, seed, counts, n, q, noise)
    fitted, controls = _fitted(learner, fitting, layers, basis, seed)
    states = held_out.states(learner, layers)
    kernels = _kernels(learner, fitted, prompt)

    x, y, x_query = basic.tensors(held_out.x, held_out.y, held_out.x_query)
    form = activations_of(learner).output_form(x, y, x_query)

    def risk(readout: LayerEstimator) -> Estimate:
        output = readout.read(states[readout.layer], form, y, x_query)
        return mean_and_error(held_out.losses(output.numpy()))

    table = pd.DataFrame(
        [(*key, J.trace(), *risk(fitted[key]), *risk(controls[key])) for key, J in kernels.items()],
        columns=["layer", "kind", "df", "risk", "risk_se", "shuffled_risk", "shuffled_risk_se"],
    )
    features, model_kernel = basis(prompt.x), basic.jacobian(learner, prompt.x, prompt.y)
    *readings, model = (reading(features, J) for J in (*kernels.values(), model_kernel))
    algorithms = descent, Newton(penalty=descent.penalty)
    for algorithm, (name, count) in zip(algorithms, COUNTS.items(), strict=True):
        columns = [f"{name}_{column}" for column in (count, "gain", "unexplained")]
        table[columns] = list(map(astuple, nearest_counts(algorithm, readings)))
    return Readouts(
        label=learner.label,
        table=table.assign(
            off_diagonal=[one.off_diagonal if one.size else np.nan for one in readings]
        ),
        prompt=prompt,
        kernels=kernels,
        model_kernel=model_kernel,
        model_risk=float(held_out.losses(held_out.answers(learner)).mean()),
        basis=basis,
        eigenvalues=model.eigenvalues,
        factors={key: one.factors for key, one in zip(kernels, readings, strict=True)},
        model_factors=model.factors,
        algorithms=algorithms,
        rate=float(descent.rate),
        depth=parts.depth,
        fitted_on=len(fitting),
        scored_on=len(held_out),
        _model=learner,
        _weights={key: (r.matrix.numpy(), r.offset.numpy()) for key, r in fitted.items()},
    )


def whole_filter(learner: Learner, task: Task, prompt: Prompt) -> Reading:
    """The whole model's filter on the read-outs' features, which takes only one J."""
    features = _comparison(learner, task, prompt)[0](prompt.x)
    return reading(features, basic.jacobian(learner, prompt.x, prompt.y))


def _comparison(learner: Learner, task: Task, prompt: Prompt) -> tuple[TaskFeatures, Iteration]:
    """The features, and descent on their ridge problem: a construction's own, else the task's."""
    centre, width = task.x_units
    built = original(learner).capability(Construction)
    if built and (own := built.algorithm(*prompt.x.shape).parts().get("w")):
        return TaskFeatures(centre=(0.0,) * task.d), GradientDescent(
            rate=own.rate, penalty=own.ridge
        )
    if task.d > 1 or (task.gaussian_x and task.free_design):
        terms, scale = None, task.label_scale / task.d**0.5
    else:
        ceilings = (part.df_ceiling or (STAND_IN_TERMS,) for part in task.components)
        terms, scale = max(ceiling[0] for ceiling in ceilings), task.label_scale
        width = np.diff(task.x_range) / 2
    basis = TaskFeatures(terms, tuple(centre.tolist()), tuple(width.tolist()))
    features = basis(prompt.x) / len(prompt.y) ** 0.5
    penalty = (prompt.noise / scale) ** 2 / len(prompt.y)  # Bayes, for weights of that scale
    return basis, GradientDescent(
        rate=1 / (np.linalg.norm(features, 2) ** 2 + penalty), penalty=penalty
    )


def _fitted(
    learner: Learner,
    fitting: sampling.QueriedPrompts,
    layers: Sequence[int],
    basis: TaskFeatures,
    seed: int,
) -> tuple[dict[tuple[int, Kind], LayerEstimator], dict[tuple[int, Kind], LayerEstimator]]:
    """The read-outs, and controls fitted with each prompt given another prompt's answers."""
    inside = activations_of(learner)
    targets, states = fitting.answers(inside.layers_alone()), fitting.states(learner, layers)
    if learner.traits.binary:
        targets = torch.from_numpy(targets).logit(1e-6).numpy()
    x, y, x_query = basic.tensors(fitting.x, fitting.y, fitting.x_query)
    form = inside.output_form(x, y, x_query)
    targets = (targets - form.offset.numpy()) / form.scale.numpy()
    shuffled = sampling.stream(seed, sampling.SHUFFLING).permutation(targets)
    fitted, controls = {}, {}
    for layer in track(layers):
        hidden = inside.as_read(states.pop(layer).double()).numpy()
        weights = None
        for kind in KINDS:  # the linear read-out is a special case of the bilinear one
            regression = Regression(hidden, basis.multipliers(x_query, kind, form).numpy())
            weights = regression.fit(targets, weights)
            fitted[layer, kind], controls[layer, kind] = (
                LayerEstimator(learner, layer, kind, basis, *fit)
                for fit in (weights, regression.fit(shuffled))
            )
    return fitted, controls


def _kernels(
    learner: Learner, fitted: Mapping[tuple[int, Kind], LayerEstimator], prompt: Prompt
) -> dict[tuple[int, Kind], Array]:
    """Every read-out's J. Each query has its own copy of y, and all share one forward pass."""
    x, y = basic.tensors(prompt.x, prompt.y)
    n, layers = len(y), {layer for layer, _ in fitted}
    kernels = {key: np.empty((n, n)) for key in fitted}
    with differentiating():
        for part in track(chunks(n, anatomy(learner, x.shape[1]).batch_size(n, 1))):
            queries = x[part, None]
            labels = y.repeat(len(queries), 1).requires_grad_()
            batch = x.expand(len(queries), -1, -1), labels, queries
            states = hidden_states(learner, layers, *batch)
            form = activations_of(learner).output_form(*batch)
            for key, readout in fitted.items():
                output = readout.read(states[readout.layer], form, labels, queries).sum()
                (rows,) = torch.autograd.grad(output, labels, retain_graph=True)
                kernels[key][part] = basic.finite(readout, rows)
    return kernels
