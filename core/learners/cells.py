"""A trained cell network, such as `smoother`, as a learner."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..models.cells.features import describe
from ..models.cells.jacobian import jacobian
from ..models.cells.network import MAX_COLUMNS, CellNetwork, Prediction
from ..models.transformer import Hook
from ..progress import track
from ..tasks import Task
from .base import Learner
from .capabilities import OutputForm, Predictive
from .distributions import GaussianMixture, LabelDistribution
from .network import Trained
from .tensors import answer_type, chunks, differentiating
from .traits import Cost, Traits

MAX_ROWS = 1024
CELLS_AT_ONCE = 8192  # in one pass; a backward pass keeps about 30 kB for each


class CellLearner(Trained, Predictive):
    """It standardises x and y itself, so it takes data in any units."""

    network: CellNetwork
    caveat = (
        "This model corrects closed-form pilot fits, which are part of its input. So a read-out "
        "is the pilot fit plus a correction, and switching heads off removes only the correction."
    )

    def __init__(
        self,
        network: CellNetwork,
        name: str,
        task: Task | None = None,
        trained_n: int | None = None,
        history: Mapping[str, Any] | None = None,
        snapshots: Mapping[int, Learner] | None = None,
    ) -> None:
        self.network, self.name = network, name
        self.architecture = network.architecture
        self.traits = Traits(
            task,
            max_columns=MAX_COLUMNS,
            max_n=MAX_ROWS,
            trained_n=trained_n,
            exact_rows=150,
            ignores_order=True,
            history=dict(history or {}),
            snapshots=snapshots or {},
        )

    def __repr__(self) -> str:
        design = self.architecture
        return f"<{self.name}: {design.depth} layers of width {design.width}, a token per cell>"

    def cost(self, n: int, d: int) -> Cost:
        fit = 0.005 + n * d * (2.5e-5 + 6e-8 * n)
        return Cost(fit, n * fit, 3e4 * n * d + 1e4 * n + 100 * n**2)

    def batch_size(self, n: int, q: int) -> int:
        return max(1, 2048 // (n + q))

    def predict_batch(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self._predict(x, y, x_query).mean

    def distribution(self, x: Tensor, y: Tensor, x_query: Tensor) -> LabelDistribution:
        return self._mixture_of_network(x, y, x_query)

    def _mixture_of_network(self, x: Tensor, y: Tensor, x_query: Tensor) -> GaussianMixture:
        return GaussianMixture(*(part[0] for part in self._predict(*self.as_batch(x, y, x_query))))

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        self.require_shape(*x.shape)
        with differentiating():
            # J does not depend on the labels' size, which float32 gradients might not hold.
            labels = y.double() / (float(y.abs().max()) or 1.0)
            copies = (part.detach().double().clone() for part in self.as_batch(x, labels, x_query))
            return jacobian(self.network, *copies).to(answer_type(y))

    def run(self, x: Tensor, y: Tensor, x_query: Tensor, hook: Hook | None = None) -> Tensor:
        """A hook can read a head's attention or scale it as a whole, but not move it."""
        self.require_shape(*x.shape[1:])
        found = self.network(x.double(), y.double(), x_query.double(), hook)
        return found.mean[:, y.shape[1] :].to(answer_type(y))

    def as_read(self, states: Tensor) -> Tensor:
        width = self.architecture.width
        by_cell = states.unflatten(-1, (-1, width))
        return torch.nn.functional.layer_norm(by_cell, [width]).flatten(-2)

    def output_form(self, x: Tensor, y: Tensor, x_query: Tensor) -> OutputForm:
        """The layers shift the pilot fit, rescale its parts, and blend it with other fits."""
        like, queries = self.network.read_in.weight, slice(y.shape[1], None)
        rows = describe(x.double(), y.double(), x_query.double(), like).take(queries)
        centre, spread, *_ = rows.labels[:, 0].unbind(2)
        terms = torch.cat([rows.unit[:, 0], rows.parts.mean(1), rows.others.mean(1)], 2)
        pilot = centre + spread * rows.fit[:, 0, :, 0]
        return OutputForm(pilot, torch.where(spread > 0, spread, 1.0), terms)

    def _predict(self, x: Tensor, y: Tensor, x_query: Tensor) -> Prediction:
        """The network's answers, in passes of a modest size."""
        (b, n, d), q = x.shape, x_query.shape[1]
        self.require_shape(n, d)
        queries = max(n, min(2048, CELLS_AT_ONCE // d))
        prompts = max(1, min(self.batch_size(n, q), CELLS_AT_ONCE // ((n + q) * d)))

        def one_pass(these: slice, asked: slice) -> list[Tensor]:
            read = self.network.read(
                x[these].double(), y[these].double(), x_query[these, asked].double()
            )
            found = self.network.answer(*read)
            return [part.to(answer_type(y)) for part in found]

        def joined(passes: list[list[Tensor]], axis: int) -> list[Tensor]:
            return [torch.cat(parts, axis) for parts in zip(*passes, strict=True)]

        by_prompts = [
            joined([one_pass(these, asked) for asked in track(chunks(q, queries))], 1)
            for these in track(chunks(b, prompts))
        ]
        return Prediction(*joined(by_prompts, 0))
