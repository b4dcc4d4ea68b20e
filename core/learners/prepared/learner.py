"""A cell network behind the steps. They are part of the estimator, so J goes through them."""

import copy
from functools import partial

import torch
from torch import Tensor

from ...encoding import Encoding
from ...inputs import Array
from ...progress import track
from ..base import Learner
from ..capabilities import Discounts, ReadsEncoding
from ..cells import CellLearner
from ..distributions import GaussianMixture, LabelDistribution
from ..tensors import answer_type, differentiating, predicting
from ..traits import Cost
from . import positive
from .plan import Fit, Plan, planned

CELLS_AT_ONCE = 2**14  # queries times rows, in one backward pass through the steps


class PreparedLearner(CellLearner, ReadsEncoding, Discounts):
    """Hooks see the network alone, on the table as it is given."""

    encoding: Encoding | None = None

    def cost(self, n: int, d: int) -> Cost:
        network = super().cost(n, d)
        return network._replace(fit=1.2 * network.fit + (0.006 if d == 1 else 0.02))

    def with_encoding(self, encoding: Encoding) -> Learner:
        learner = copy.copy(self)
        vars(learner).update(encoding=encoding, key=f"{self.key} {encoding}")
        return learner

    def layers_alone(self) -> Learner:
        return CellLearner(self.network, self.name, self.traits.task, self.traits.trained_n)

    def label_weights(self, x: Array, y: Array) -> Array:
        with predicting():
            rows = torch.tensor(x)
            return self._plan(rows, torch.tensor(y), rows[:1], self._fit).trust.numpy()

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        plans = [self._plan(x[b], y[b], x_query[b], self._fit) for b in track(range(len(y)))]
        prompts = [(plan.x, plan.y, plan.x_query) for plan in plans]
        if len({plan.x.shape for plan in plans}) == 1:
            fits = list(self._predict(*map(torch.stack, zip(*prompts, strict=True))).mean)
        else:
            fits = [self._fit(*prompt) for prompt in prompts]
        return torch.stack(list(map(Plan.completed, plans, fits))).to(answer_type(y))

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        self.as_batch(x, y, x_query)
        x, y, x_query = x.double(), y.double(), x_query.double()
        if positive.is_amount(y):
            return positive.of_amounts(partial(self._mixture, x), x, y, x_query)
        return self._mixture(x, y, x_query)

    def _mixture(self, x: Tensor, y: Tensor, x_query: Tensor) -> GaussianMixture:
        plan = self._plan(x, y, x_query, self._fit)
        own = self._mixture_of_network(plan.x, plan.y, plan.x_query)
        widening = torch.as_tensor(plan.widening)[..., None]
        offsets, deviations = widening * own.offsets, widening * own.deviations
        return GaussianMixture(plan.completed(own.mean), own.log_weights, offsets, deviations)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """The network's own J for each of its fits, chained by autograd through the steps."""
        self.as_batch(x, y, x_query)
        with differentiating():
            labels = y.detach().double().clone().requires_grad_()
            plan = self._plan(x, labels, x_query, self._linearised)
            if plan.y is labels:
                return super().jacobian(plan.x, y, plan.x_query)
            mean = plan.completed(self._linearised(plan.x, plan.y, plan.x_query))

            def row(weights: Tensor) -> Tensor:
                return torch.autograd.grad(mean, labels, weights, retain_graph=True)[0]

            queries = torch.arange(len(mean))
            parts = track(queries.split(max(1, CELLS_AT_ONCE // len(y))))
            rows = [torch.func.vmap(row)((part[:, None] == queries).double()) for part in parts]
            return torch.cat(rows).to(answer_type(y))

    def _plan(self, x: Tensor, y: Tensor, x_query: Tensor, network: Fit) -> Plan:
        self.require_shape(*x.shape)
        return planned(x, y.double(), x_query, self.encoding, network)

    def _fit(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self._predict(x[None], y[None], x_query[None]).mean[0]

    def _linearised(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        """`_fit`, with a graph that is one product with its J."""
        fixed = y.detach()
        return self._fit(x, fixed, x_query) + super().jacobian(x, fixed, x_query) @ (y - fixed)
