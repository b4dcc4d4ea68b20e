"""Users' modules to and from ONNX files. What a learner knows of itself goes in the metadata."""

import contextlib
import copy
import dataclasses
import importlib.util
import io
import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributions, nn

from ..atomic import write_atomically
from ..errors import InputError
from ..learners.base import Learner
from ..learners.external.estimators import Refitted
from ..learners.external.graph import DEVIATION, Graph, GraphLearner
from ..learners.external.learner import OutsideLearner
from ..learners.external.model import Signature
from ..learners.external.outputs import Quantiles, marginals
from ..learners.external.probes import made_up
from ..learners.external.runner import METADATA_KEY
from ..learners.rescaled import Rescaled
from ..learners.tensors import differentiating
from ..settings import require
from . import container, limits

FORMAT_VERSION = 1
_TRAITS = ("dimension", "trained_n", "max_n", "binary", "wants_rescaling", "forecasts")


def is_onnx(content: bytes, file: str) -> bool:
    """A model starts with its version, and then most often with the name of its exporter."""
    return content[:1] == b"\x08" and (content[2:3] == b"\x12" or file.lower().endswith(".onnx"))


def from_bytes(content: bytes, file: str, name: str, settings: Mapping[str, Any]) -> Learner:
    limits.require_size(file, len(content), limits.MAX_GRAPH_BYTES)
    graph = Graph(content, file)
    try:
        header = json.loads(graph.metadata or '{"format_version": 1, "settings": {}}')
        version, stored = int(header["format_version"]), dict(header["settings"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise InputError(
            f"{file} has a damaged header. Save it again with smootherlab.save."
        ) from None
    container.require_version(file, version, FORMAT_VERSION)
    known = {
        key: stored[key] for key in (*_TRAITS, "task", "reference", "quantiles") if key in stored
    }
    learner = GraphLearner(graph, name, known | dict(settings))
    return Rescaled(learner) if header.get("rescaled") else learner


def save(learner: Learner, path: Path) -> None:
    """The file is opened, and held against the learner, before it is written."""
    inner = learner.inner if isinstance(learner, Rescaled) else learner
    require(
        isinstance(inner, OutsideLearner) and not isinstance(inner.model.function, Refitted),
        f"Only your own torch modules are saved as ONNX, and {learner.label} is not one. "
        "A shipped, trained or named learner is saved as .safetensors.",
    )
    assert isinstance(inner, OutsideLearner)
    require(
        importlib.util.find_spec("onnxscript") or isinstance(inner, GraphLearner),
        "Saving as ONNX needs the exporter. Run: pip install 'smootherlab[export]'",
    )
    import onnx

    if isinstance(inner, GraphLearner):
        model, levels = onnx.ModelProto.FromString(inner.graph.content), inner.declared.quantiles
    else:
        model, levels = _exported(inner)
    settings = _settings(inner) | {"quantiles": levels}
    header = {
        "format_version": FORMAT_VERSION,
        "rescaled": inner is not learner,
        "settings": settings,
    }
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(header)})
    content = model.SerializeToString()
    _require_same(inner, from_bytes(content, path.name, inner.label, {}))
    write_atomically(path, content)


def _settings(learner: OutsideLearner) -> dict[str, Any]:
    traits, reference = learner.traits, learner.declared.reference
    settings = {name: value for name in _TRAITS if (value := getattr(traits, name)) is not None}
    if traits.task is not None:
        settings["task"] = traits.task.to_settings()
    if dataclasses.is_dataclass(reference):  # a named learner, which its label brings back
        settings["reference"] = reference.label
    return settings


def _exported(learner: OutsideLearner) -> tuple[Any, tuple[float, ...] | None]:
    """The ONNX model, and the levels of its quantiles if it gives any."""
    learner.measure_limits()
    found = learner.resolved()
    resolved = found.model
    require(
        resolved.signature is not Signature.SINGLE and resolved.form == "tensor",
        f"To be saved as ONNX, {learner.label} must be written in torch with a batch axis: "
        "forward(xs, ys), or forward(x, y, x_query) on shapes (b, n, d), (b, n) and (b, q, d).",
    )
    answer = found.output.distribution
    levels = answer.levels if isinstance(answer, Quantiles) else None
    normal = isinstance(getattr(answer, "inner", None), distributions.Normal)
    if answer is not None and not (levels or normal):
        warnings.warn(
            f"Of the distribution of {learner.label}, the file keeps only the mean. To keep its "
            "spread, return a Normal or quantiles.",
            stacklevel=4,
        )
    names = ["xs", "ys"] if resolved.is_sequence else ["x", "y", "x_query"]
    example = tuple(
        torch.stack([part] * 5).to(resolved.dtype)
        for part in made_up(learner.traits, len(found.probe[1]))[: len(names)]
    )
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    model: Any = resolved.function
    model = model if resolved.device.type == "cpu" else copy.deepcopy(model).cpu()
    try:
        with differentiating(), _quietly():  # with gradients on, torch takes no fused shortcut
            program = torch.onnx.export(
                _Plain(model, normal).eval(),
                example,
                input_names=names,
                output_names=["prediction", DEVIATION][: 1 + normal],
                dynamic_shapes=(tuple(free for _ in names),),
                verbose=False,
            )
    except Exception as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:300].rstrip(".")
        raise InputError(
            f"torch cannot export {learner.label} to ONNX with a free batch and length: {cause}. "
            "Take sizes from x.shape and not from len(), and avoid branches on a tensor's values."
        ) from error
    assert program is not None
    return _without_sources(program.model_proto), levels


class _Plain(nn.Module):
    """The model with tensors as its only outputs."""

    def __init__(self, model: Any, normal: bool) -> None:
        super().__init__()
        self.model, self.normal = model, normal

    def forward(self, *prompt: Tensor) -> Any:
        output = self.model(*prompt)
        if isinstance(output, distributions.Distribution):
            output = marginals(output)
            return (output.mean, output.stddev) if self.normal else output.mean
        if isinstance(output, Mapping):
            return torch.stack([output[level] for level in sorted(output)], -1)
        return output


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs at length, and cannot trace a distribution's checks of its arguments."""
    validating, disabled = distributions.Distribution._validate_args, logging.root.manager.disable
    distributions.Distribution.set_default_validate_args(False)
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        distributions.Distribution.set_default_validate_args(validating)
        logging.disable(disabled)


def _without_sources(model: Any) -> Any:
    """The exporter notes the paths and source lines of the user's code, on every node."""
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    return model


def _require_same(learner: OutsideLearner, reopened: Learner) -> None:
    reopened = reopened.inner if isinstance(reopened, Rescaled) else reopened
    traits = reopened.traits
    for n in (1, min(traits.max_n or 29, 29)):
        prompt = made_up(learner.traits, n, traits.dimension)
        try:
            wanted = learner(*prompt)
        except InputError:
            continue
        gap = float((reopened(*prompt) - wanted).abs().max())
        require(
            not gap > 1e-3 * float(wanted.abs().max() + prompt[1].abs().max()),
            f"As ONNX, {learner.label} gives other predictions at n = {n}, so nothing was saved. "
            "Take sizes from x.shape and not from len(), and avoid Python branches on them.",
        )
