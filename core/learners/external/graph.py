"""An ONNX graph as a learner. Its J comes from central differences, taken in batches.

A sequence model answers one query a sequence, so its J takes 2nq sequences.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...formatting import listed
from ...settings import require
from . import runner
from .learner import OutsideLearner
from .model import OverLimit
from .outputs import CannotFit
from .probes import made_up
from .runner import FLOATS
from .sandbox import process_for
from .stored import DEVIATION, StoredDistribution

PREDICTIONS = ("prediction", "predictions", "logits")  # the output that is used, among several
QUERIES = re.compile("(?i)quer|test|new")  # in the name of that input
SIGNATURES = (
    "A model takes xs (b, n, d) and ys (b, n), or x (b, n, d), y (b, n) and x_query (b, q, d), "
    "all as floats. Export it again from a module whose forward takes only those."
)


@dataclass(frozen=True)
class Input:
    name: str
    type: str
    shape: Sequence[int | str | None]

    def __str__(self) -> str:
        sizes = ", ".join(str(size or "?")[:20] for size in self.shape)
        kind = "" if self.type in FLOATS else f" of {self.type}"
        return f"{self.name[:40]} ({sizes}){kind}"


class Graph:
    """The bytes of a model that has been screened. It holds no process, so it can be copied."""

    def __init__(self, content: bytes, file: str) -> None:
        self.content, self.file = content, file
        self.key = hashlib.sha256(content).hexdigest()
        with process_for(content, self.key, file) as process:
            found = process.description
        self.weights, self.nodes = found["weights"], found["nodes"]
        self.metadata = found["metadata"]
        self.inputs = in_order([Input(*each) for each in found["inputs"]], file)
        self.outputs: list[str] = found["outputs"]
        # The least size that was stopped, and why. Retries must not each wait for the limit.
        self.stopped: tuple[int, str] | None = None

    @property
    def dimension(self) -> int | None:
        return columns if isinstance(columns := self.inputs[0].shape[2], int) else None

    def run(self, outputs: Sequence[str], prompt: Sequence[Tensor]) -> list[Tensor]:
        length = prompt[1].shape[1]
        if self.stopped and length >= self.stopped[0]:
            raise OverLimit(self.stopped[1])
        header, blobs = runner.packed([part.detach().numpy() for part in prompt])
        header |= {"inputs": [each.name for each in self.inputs], "outputs": outputs}
        try:
            with process_for(self.content, self.key, self.file) as process:
                arrays = runner.unpacked(*process.ask(header, blobs))
        except OverLimit as error:
            self.stopped = length, str(error)
            raise
        return [torch.from_numpy(np.array(array)) for array in arrays]

    def read_by(self, stored: StoredDistribution | None) -> Callable[..., Any]:
        """The graph as a function of (xs, ys) or (x, y, x_query), with outputs chosen by name."""
        if stored is None and DEVIATION in self.outputs and len(self.outputs) > 1:
            stored, names = StoredDistribution("Normal"), [self._prediction(), DEVIATION]
        else:
            names = [self._prediction()] if stored is None else stored.outputs
        require(
            set(names) <= set(self.outputs),
            f"{self.file} lacks some of the outputs {listed(names)}, which its header names. "
            "Save it again with smootherlab.save.",
        )

        def answer(*prompt: Tensor) -> Any:
            values = self.run(names, prompt)
            return values[0] if stored is None else stored.rebuilt(values)

        if len(self.inputs) == 2:
            return lambda xs, ys: answer(xs, ys)
        return lambda x, y, x_query: answer(x, y, x_query)

    def _prediction(self) -> str:
        others = [name for name in self.outputs if name != DEVIATION] or self.outputs
        named = others if len(others) == 1 else [name for name in PREDICTIONS if name in others]
        require(
            named,
            f"{self.file} has the outputs {listed([name[:40] for name in others[:8]])}, and none "
            "is named prediction. Export it again with that output alone, or name it: "
            "output_names=['prediction'] names the first.",
        )
        return named[0]


class GraphLearner(OutsideLearner):
    is_graph = True

    def __init__(
        self,
        graph: Graph,
        name: str,
        settings: Mapping[str, Any],
        stored: StoredDistribution | None = None,
    ) -> None:
        known = {"dimension": graph.dimension, "batched": True}
        super().__init__(graph.read_by(stored), name, {**known, **settings})
        self.graph, self.stored = graph, stored
        self.model = replace(self.model, weights=graph.weights)
        self.key = f"{graph.key} {self.name} {self.declared}"
        task = self.traits.task
        require(
            task is None or graph.dimension in (None, task.d),
            f"{graph.file} takes x of dimension {graph.dimension}, and its task {task} has "
            "another. Give the task that it was trained on.",
        )
        self._require_free_sizes()
        self.measure_limits()
        self._settings, reference = settings, self.declared.reference
        self.traits = replace(self.traits, portable=not reference or reference.traits.portable)

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphLearner, (self.graph, self.name, self._settings, self.stored)

    def _require_free_sizes(self) -> None:
        """An exporter may call an axis free, and still write its size into the graph."""
        try:
            resolved = self.resolved()
            shorter = made_up(self.traits, max(len(resolved.probe[1]) - 1, 1))
            resolved.model.predict(*(part[None] for part in shorter))
        except CannotFit as error:
            if error.__cause__ is None:  # it ran, and gave another shape
                raise InputError(f"{error} {SIGNATURES}") from None
            raise InputError(
                f"{self.graph.file} fails on a small prompt ({error.__cause__}). If it takes a "
                "set number of columns, give that as dimension=. Or its batch size or its "
                "length may have been fixed when it was traced. "
                + how_to_export(len(self.graph.inputs))
            ) from None


def how_to_export(inputs: int) -> str:
    example = "(xs, ys)" if inputs == 2 else "(x, y, x_query)"
    axes = [{0: "b", 1: "n"}, {0: "b", 1: "n"}, {0: "b", 1: "q"}][:inputs]
    return (
        "Export it again with smootherlab.save(model, 'model.onnx'), which frees the batch and "
        "length. So does this, on an example whose b, n and q are all above 1: "
        f"torch.onnx.export(model, {example}, 'model.onnx', dynamic_shapes={axes}, "
        "external_data=False)"
    )


def in_order(inputs: list[Input], file: str) -> list[Input]:
    """x, y and perhaps x_query, by their axes or names, since some exporters sort the inputs."""
    labels = [each for each in inputs if len(each.shape) == 2]
    tables = [each for each in inputs if len(each.shape) == 3]
    require(
        len(labels) == 1
        and len(tables) == len(inputs) - 1 in (1, 2)
        and all(each.type in FLOATS for each in inputs),
        f"{file} has the inputs {listed(inputs) or 'none'}. {SIGNATURES}",
    )
    rows = labels[0].shape[1]
    tables.sort(key=lambda each: (each.shape[1] != rows, bool(QUERIES.search(each.name))))
    ordered = [tables[0], labels[0], *tables[1:]]
    for each in ordered:
        for axis, size in zip(("batch size", "length"), each.shape, strict=False):
            require(
                not isinstance(size, int),
                f"{file} has a fixed {axis} of {size}, in its input {each}. "
                + how_to_export(len(inputs)),
            )
    return ordered
