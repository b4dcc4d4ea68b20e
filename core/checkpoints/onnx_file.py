"""Users' modules to and from ONNX files. What a learner knows of itself goes in the metadata."""

import dataclasses
import importlib.util
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..atomic import write_atomically
from ..errors import InputError
from ..learners.base import Learner
from ..learners.external.declared import SETTINGS, by_name
from ..learners.external.graph import Graph, GraphLearner
from ..learners.external.learner import OutsideLearner
from ..learners.external.runner import METADATA_KEY
from ..learners.external.stored import StoredDistribution
from ..learners.rescaled import Rescaled
from ..settings import build, require, whole
from . import container, limits, native, onnx_export

FORMAT_VERSION = 2  # version 1 has no `distribution`, and needs no migration
_TRAITS = ("dimension", "trained_n", "max_n", "binary", "wants_rescaling", "forecasts")
_DECLARED = ("name", "difference_step", "max_calls")


def is_onnx(content: bytes, file: str) -> bool:
    """A model starts with its version, and then most often with the name of its exporter."""
    return content[:1] == b"\x08" and (content[2:3] == b"\x12" or file.lower().endswith(".onnx"))


def from_bytes(content: bytes, file: str, name: str, settings: Mapping[str, Any]) -> Learner:
    limits.require_graph_size(file, len(content))
    graph = Graph(content, file)
    try:
        header = json.loads(graph.metadata or '{"format_version": 1, "settings": {}}')
        version, stored = int(header["format_version"]), dict(header["settings"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise InputError(
            f"{file} has a damaged header. Save it again with smootherlab.save."
        ) from None
    container.require_version(file, version, FORMAT_VERSION)
    known = {key: stored[key] for key in SETTINGS if key in stored}
    family = header.get("distribution")
    distribution = build(StoredDistribution, family, "the stored distribution") if family else None
    most, asked = known.get("max_n"), settings.get("max_n", 0)
    require(
        version == 1 or not isinstance(most, int) or whole(asked, "max_n", least=0) <= most,
        f"{file} was checked against its module up to max_n = {most}. For longer contexts, save "
        "it again from smootherlab.load(module, max_n=…).",
    )
    learner = GraphLearner(graph, name, known | dict(settings), distribution)
    return Rescaled(learner) if header.get("rescaled") else learner


def save(learner: Learner, path: Path) -> None:
    """The file is opened, and held against the learner, before it is written."""
    inner = learner.inner if isinstance(learner, Rescaled) else learner
    if not isinstance(inner, OutsideLearner) or inner.model.is_estimator:
        raise InputError(
            f"Only your own torch modules are saved as ONNX, and {learner.label} is not one. "
            "A shipped, trained or named learner is saved as .safetensors."
        )
    require(
        importlib.util.find_spec("onnxscript") or isinstance(inner, GraphLearner),
        "Saving as ONNX needs the exporter. Run: pip install 'onnxscript>=0.7.2'",
    )
    import onnx

    _settings(inner)  # so that a refusal comes before the slow export
    if isinstance(inner, GraphLearner):
        model = onnx.ModelProto.FromString(inner.graph.content)
        exported = onnx_export.Exported(model, inner.declared.quantiles, inner.stored)
    else:
        exported = onnx_export.export(inner)
    onnx_export.remove_sources(exported.model)
    settings = _settings(inner) | {"quantiles": exported.levels}
    if not isinstance(inner, GraphLearner):
        settings["max_n"] = _checked_length(inner, exported, settings, path.name)
    header = {
        "format_version": FORMAT_VERSION,
        "rescaled": inner is not learner,
        "settings": settings,
        "distribution": exported.stored and dataclasses.asdict(exported.stored),
    }
    onnx.helper.set_model_props(exported.model, {METADATA_KEY: json.dumps(header)})
    write_atomically(path, exported.model.SerializeToString())


def _checked_length(
    learner: OutsideLearner, exported: onnx_export.Exported, settings: dict[str, Any], file: str
) -> int:
    """The longest context that the file will accept."""
    content, traits = exported.model.SerializeToString(), learner.traits
    limits.require_graph_size(file, len(content))
    top = traits.max_n or max(onnx_export.LONGEST, traits.trained_n or 0)
    graph = Graph(content, file)
    refusal = (
        f"As ONNX, {learner.label} gives other predictions, so nothing was saved. "
        + onnx_export.SIZES_ADVICE
    )
    try:
        reopened = GraphLearner(graph, learner.label, settings | {"max_n": top}, exported.stored)
    except InputError as error:  # its own advice would be to use smootherlab.save
        raise InputError(str(error) if graph.stopped else refusal) from None
    longest = onnx_export.longest_alike(learner, reopened, exported.traced)
    require(longest, refusal)
    if longest < top and learner.answers(longest + 1):
        slow = "passes the limits of an ONNX graph. Use the module itself for longer ones."
        why = slow if graph.stopped else f"differs from the module. {onnx_export.SIZES_ADVICE}"
        warnings.warn(
            f"{file} accepts contexts of up to {longest} rows. Beyond that the graph {why}",
            stacklevel=4,
        )
    return longest


def _settings(learner: OutsideLearner) -> dict[str, Any]:
    traits, declared = learner.traits, learner.declared
    settings = {name: getattr(traits, name) for name in _TRAITS}
    settings |= {name: getattr(declared, name) for name in _DECLARED}
    if traits.task is not None:
        settings["task"] = native.storable(traits.task)
    if declared.reference is not None:
        settings["reference"] = _name_that_loads(declared.reference)
    return {name: value for name, value in settings.items() if value is not None}


def _name_that_loads(reference: Learner) -> str:
    for name in (reference.label, f"{reference.label}:dtype=float64"):
        with suppress(InputError):
            if by_name(name).key == reference.key:
                return name
    raise InputError(
        f"A file keeps its reference by name, and no name loads {reference.label}. Load your model "
        "again, as smootherlab.load(model, reference=None), and save that. Give the reference when "
        "you open the file: "
        "smootherlab.load('model.onnx', reference=…)."
    )
