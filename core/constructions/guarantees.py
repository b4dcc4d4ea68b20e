"""Each guarantee of Bai et al. (2023), measured on the constructed transformers.

A study gives a row for each series and point: the horizontal value, the measured mean, its
`standard_error`, and `theory`, the bound or rate that it is compared with (NaN if there is none).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..catalog import named
from ..diagnostics import basic
from ..inputs import Array
from ..learners.bayes_rules import LinearBayes
from ..progress import track
from ..settings import unknown, whole
from ..statistics import mean_and_error
from ..tasks import Task
from ..tasks.linear import Classification, Linear, Sparse
from .base import Construction, PlainLoop
from .glm import ConstructedLabelTest, ConstructedLogistic
from .network import ConstructedNetwork
from .squared_loss import ConstructedLasso, ConstructedRidge
from .unrolled import within_bounds
from .validation import ConstructedValidation

Row = dict[str, Any]
QUERIES = 32


def _measured(name: str, values: Array | Tensor) -> Row:
    mean, error = mean_and_error(values)
    return {name: mean, "standard_error": error}


def _draw(task: Task, count: int, n: int, seed: int) -> list[Tensor]:
    prompts = task.draw(np.random.default_rng(seed), count, n)
    return basic.tensors(prompts.x, prompts.y, prompts.f)


def _iterates(learner: Construction, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The transformer's and the plain loop's, each (b, steps + 1, p)."""
    with learner.running(x, y) as model:
        weights = model.weights
        w = [h[:, 0, weights.slots["w"]].clone() for h in model.stream(x, y, x[:, :0])]
    ours = w[len(weights.opening) :: len(weights.step)][: weights.steps + 1]
    return torch.stack(ours, 1), learner.algorithm(*x.shape[1:]).iterates(x, y)


def risk(count: int, seed: int) -> list[Row]:
    """Excess risk against n, at noise 0.5, beside the classical estimator and its rate."""
    d, noise, wide, active = 5, 0.5, 20, 2
    linear, sparse = Linear(d, noise), Sparse(wide, noise, active=active)
    cases: list[tuple[str, int, Task, Construction, float]] = []
    for n in (32, 64, 128, 256):
        usual, threshold = noise**2 * d / n, noise * math.sqrt(math.log(wide) / n)
        cases += [
            ("least squares", n, linear, ConstructedRidge(steps=40, penalty=0), usual),
            ("ridge", n, linear, ConstructedRidge(steps=40, penalty=usual), usual),
            ("logistic", n, linear, ConstructedLogistic(penalty=1 / n), d / (2 * n)),
            ("lasso", n, sparse, ConstructedLasso(penalty=threshold), 2 * active * threshold**2),
        ]
    rows = []
    for name, n, task, learner, rate in track(cases):
        x, y, f = _draw(task, count, QUERIES + n, seed)
        if learner.traits.binary:
            f = f.sigmoid()
            y = (
                torch.from_numpy(np.random.default_rng([seed, 1]).random(f.T.shape).T) < f
            ).double()
        ours, theirs = (
            _excess(
                m.derivatives.predict_batch(x[:, QUERIES:], y[:, QUERIES:], x[:, :QUERIES]),
                f,
                m.traits.binary,
            )
            for m in (learner, learner.limit() or PlainLoop(learner))
        )
        more = {"theory": rate, "classical": float(theirs.mean())}
        rows.append({"series": name, "n": n} | _measured("excess_risk", ours) | more)
    return rows


def _excess(predictions: Tensor, f: Tensor, binary: bool) -> Tensor:
    """Squared error or log loss above that of the truth, for each prompt."""
    f = f[:, :QUERIES]
    if not binary:
        return (predictions - f).square().mean(1)
    log_loss = torch.nn.functional.binary_cross_entropy
    return (log_loss(predictions, f, reduction="none") - log_loss(f, f, reduction="none")).mean(1)


def steps(count: int, seed: int) -> list[Row]:
    """The error against least squares after 2κ·log(Bx·Bw/2ε) steps, beside ε."""
    n, d, rows = 16, 4, []
    x, y, _ = _draw(Linear(d), count, n, seed)
    left, _, right = torch.linalg.svd(x, full_matrices=False)
    cases = [(epsilon, kappa) for epsilon in (1e-1, 1e-3) for kappa in (2, 5, 10, 20, 50)]
    for epsilon, kappa in track(cases):
        x = left * (n * torch.logspace(0, -1, d, kappa, dtype=x.dtype)).sqrt() @ right  # L = 1
        w = torch.linalg.lstsq(x, y[..., None]).solution
        sizes = float(x.norm(dim=2).max()) * 2 * float(w.norm(dim=1).max())
        needed = max(1, math.ceil(2 * kappa * math.log(sizes / (2 * epsilon))))
        fitted = ConstructedRidge(steps=needed, rate=1.0, penalty=0).predict_batch(x, y, x)
        errors = (fitted - (x @ w)[..., 0]).abs().amax(1)
        more = {"theory": epsilon, "worst": float(errors.max()), "steps": needed}
        point = {"series": f"ε = {epsilon:g}", "condition": kappa}
        rows.append(point | _measured("error", errors) | more)
    return rows


def lasso(count: int, seed: int) -> list[Row]:
    """The objective's gap on sparse prompts with d = 40 > n, beside the generic |w*|²/(2ηt)."""
    rows, penalty = [], 0.1
    for n in track((24, 36)):
        x, y, _ = _draw(Sparse(40, active=2), count, n, seed)
        rate = n / float(torch.linalg.matrix_norm(x, 2).max()) ** 2
        learner = ConstructedLasso(steps=400, rate=rate, penalty=penalty)
        plan, path = learner.algorithm(n, 40), _iterates(learner, x, y)[0]
        units = torch.eye(40, dtype=x.dtype).expand(count, -1, -1)
        best = named("lasso", penalty=penalty, intercept=False).derivatives.predict_batch(
            x, y, units
        )
        for step in (1, *range(20, 401, 20)):
            gap = (plan.loss(path[:, step], x, y) - plan.loss(best, x, y)).abs()
            bound = float(best.square().sum(1).mean()) / (2 * rate * step)
            point = {"series": f"n = {n}", "step": step}
            rows.append(point | _measured("gap", gap) | {"theory": bound})
    return rows


def heads(count: int, seed: int) -> list[Row]:
    """The iterate's error after 100 steps against the number of ReLUs, beside steps·ε."""
    x, y, _ = _draw(Classification(5), count, 32, seed)
    cases = [
        ConstructedLogistic(steps=100, heads=relus, link=link)
        for link in ("logistic", "probit")
        for relus in (4, 8, 16, 32, 64, 128)
    ]
    rows = []
    for learner in track(cases):
        ours, plain = _iterates(learner, x, y)
        errors = (ours - plain)[:, -1].norm(dim=1)
        bounds = learner.steps * torch.tensor([learner.step_error(prompt) for prompt in x])
        apart = learner.predict_batch(x, y, x) - PlainLoop(learner).predict_batch(x, y, x)
        more = {
            "theory": float(bounds.mean()),
            "worst_share_of_bound": float((errors / bounds).max()),
            "worst_probability_error": float(apart.abs().max()),
        }
        point = {"series": learner.link, "heads": learner.heads}
        rows.append(point | _measured("error", errors) | more)
    return rows


def compounding(count: int, seed: int) -> list[Row]:
    """The iterate's error by step: a network at two rates, and a convex loss at the higher.

    Prompts on which descent exceeds the bounds are left out, and counted as `refused`.
    """
    x, y, _ = _draw(Linear(2), count, 32, seed)
    network = ConstructedNetwork(steps=40, bound=64, knots=128)
    cases: list[tuple[str, Construction, Tensor]] = [
        ("network, rate 0.3", replace(network, rate=0.3), y),
        ("network, rate 1.5", replace(network, rate=1.5), y),
        ("logistic, rate 1.5", ConstructedLogistic(steps=40, rate=1.5, heads=24), (y > 0).double()),
    ]
    rows = []
    for name, learner, labels in track(cases):
        paths = within_bounds(partial(_errors, learner), x, labels)
        errors = np.array([path for path in paths if path is not None])
        epsilon = np.mean([learner.step_error(prompt) or math.nan for prompt in x])
        rows += [
            {"series": name, "step": step}
            | _measured("error", at_step)
            | {"theory": step * epsilon, "worst": at_step.max(), "refused": count - len(errors)}
            for step, at_step in enumerate(errors.T[2:], 2)  # the first logistic step is exact
        ]
    return rows


def _errors(learner: Construction, x: Tensor, y: Tensor) -> Array:
    ours, plain = _iterates(learner, x, y)
    return (ours - plain).norm(dim=2).numpy()


def validation(count: int, seed: int) -> list[Row]:
    """Excess risk over the exact Bayes mixture, which is the mean of (ŷ − ŷ_Bayes)²."""
    learner, rows = ConstructedValidation(steps=40), []
    bayes = LinearBayes(learner.task_d, learner.noises)
    for n in track((16, 32, 64, 128, 256, 512)):
        x, y, _ = _draw(learner.prior(), count, QUERIES + n, seed)
        prompt = x[:, QUERIES:], y[:, QUERIES:], x[:, :QUERIES]
        excess = (learner.predict_batch(*prompt) - bayes.predict_batch(*prompt)).square().mean(1)
        more = {
            "theory": (math.log(len(learner.noises)) / n) ** (1 / 3),
            "held_out": learner.algorithm(n, learner.task_d).held_out,
        }
        rows.append({"series": "validation", "n": n} | _measured("excess_risk", excess) | more)
    return rows


def gate(count: int, seed: int) -> list[Row]:
    """The mean gate on three kinds of label, beside what a perfect test would give."""
    rows = []
    for n in track((1, 2, 4, 8, 16, 32, 64)):
        (z,) = basic.tensors(np.random.default_rng(seed).standard_normal((n, count)).T)
        model, x = ConstructedLabelTest().shortcuts(n, 1), z.new_zeros(count, n, 1)
        weights = model.weights
        kinds = {"0/1": ((z > 0).double(), 1.0), "N(0, 1)": (z, 0.0), "N(0, 0.01²)": (z / 100, 0.0)}
        for name, (y, wanted) in kinds.items():
            h = model.run(weights.opening, weights.embed(x, y, x[:, :0]))
            gates = h[:, 0, weights.slots["gate"].start]
            more = {"theory": wanted, "exact_share": float((gates == wanted).double().mean())}
            rows.append({"series": f"labels {name}", "n": n} | _measured("gate", gates) | more)
    return rows


@dataclass(frozen=True)
class Guarantee:
    rows: Callable[[int, int], list[Row]]
    prompts: int  # for each point, by default


STUDIES = {
    "risk": Guarantee(risk, 48),
    "steps": Guarantee(steps, 32),
    "lasso": Guarantee(lasso, 16),
    "heads": Guarantee(heads, 32),
    "compounding": Guarantee(compounding, 64),
    "validation": Guarantee(validation, 128),
    "gate": Guarantee(gate, 2000),
}


def construction_study(name: str, prompts: int | None = None, seed: int = 0) -> pd.DataFrame:
    """A guarantee, measured: risk, steps, lasso, heads, compounding, validation or gate.

    The first five columns are `series`, the horizontal value, the mean over `prompts` prompts,
    its `standard_error`, and `theory`: the bound or rate that the mean is compared with.
    """
    if not isinstance(name, str) or name not in STUDIES:
        raise unknown("study", name, STUDIES)
    study, seed = STUDIES[name], whole(seed, "seed", least=0)
    count = study.prompts if prompts is None else whole(prompts, "prompts", least=2, most=10_000)
    with torch.no_grad():
        return pd.DataFrame(study.rows(count, seed))
