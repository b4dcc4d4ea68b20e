"""Find the model, its config and its snapshots in a file, a folder, a zip or an upload."""

import dataclasses
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..formatting import counted, listed
from ..learners.base import Learner
from ..learners.derivatives import Derivatives
from ..settings import parse_value, require, whole
from . import archives, container, limits, native, onnx_file
from .archives import Entry
from .foreign.code_bases import Question
from .foreign.config import Config, read_config
from .foreign.convert import Unanswered, convert
from .foreign.torch_file import HOW_TO_EXPORT, Stored, TorchFile, is_torch_zip, read_torch

LATEST = ("state.pt", "model.safetensors", "state.safetensors")  # in order of preference
WEIGHT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".onnx")
CONFIG_SUFFIXES = (".yaml", ".yml")
TORCH_STARTS = (b"PK", b"\x80")  # a zip, or a pickle
_SNAPSHOT = re.compile(r"model_(\d{1,12})\.pt")

Settings = Mapping[str, Any]


def open_path(path: Path, settings: Settings, dtype: torch.dtype | None) -> Learner:
    """A file of weights also uses the config.yaml and the snapshots beside it."""
    try:
        if path.name == "config.yaml":  # it stands for its run
            path = path.parent
        if path.is_dir():
            depths = ([path], sorted(path.glob("*/")), sorted(path.glob("*/*/")))
            found = ([e for folder in folders for e in _listing(folder)] for folders in depths)
            return _open_run(next(filter(None, found), []), _name_of(path), settings, dtype)
        entry = archives.on_disk(path)
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
        members = _unzipped(path.absolute(), entry) if zipped else None
        if members is not None:
            return _open_run(members, path.stem, settings, dtype, path.name)
        in_run = path.name in LATEST or _SNAPSHOT.fullmatch(path.name)
        beside = _listing(path.parent) if in_run else []
        if not in_run and (path.parent / "config.yaml").is_file():
            beside = [archives.on_disk(path.parent / "config.yaml")]
        name = _name_of(path.absolute().parent) if in_run else path.stem
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if path.name not in LATEST and in_run and "step" not in settings:
        name = f"{name} {path.stem}"
    return _open(entry, beside, name or path.stem, settings, dtype)


def open_uploads(
    files: Sequence[tuple[str, bytes]], settings: Settings, dtype: torch.dtype | None = None
) -> Learner:
    """Names are only labels here: nothing in an upload can lead to a path."""
    entries = [archives.in_memory(name, content) for name, content in files]
    limits.require_size("The upload", sum(e.size for e in entries), limits.MAX_UPLOAD_BYTES)
    others = [e for e in entries if e.path.suffix.lower() not in CONFIG_SUFFIXES]
    if len(others) != 1:
        return _open_run(entries, "your run", settings, dtype, "The upload")
    only, content = others[0], others[0].read()
    members = _unzipped(content, only) if content.startswith(b"PK") else None
    if members is None:
        name = "your run" if only.name in LATEST else only.path.stem
        return _open(only, entries, name, settings, dtype)
    require(len(entries) == 1, f"{only.name} is a zip. Put the config inside, and drop it alone.")
    return _open_run(members, only.path.stem, settings, dtype, only.name)


def is_snapshot(name: str) -> bool:
    return _SNAPSHOT.fullmatch(name) is not None


def _name_of(folder: Path) -> str:
    """Garg et al. publish each run as task/pretrained."""
    folder = folder.resolve()
    return folder.parent.name if folder.name == "pretrained" else folder.name


def _is_part_of_run(path: PurePosixPath) -> bool:
    folders = {"__MACOSX", "wandb", ".ipynb_checkpoints"}
    hidden = path.name.startswith(".") or not folders.isdisjoint(path.parts)
    return not hidden and path.suffix.lower() in WEIGHT_SUFFIXES + CONFIG_SUFFIXES


def _is_weights(entry: Entry) -> bool:
    return entry.path.suffix.lower() in WEIGHT_SUFFIXES


def _listing(folder: Path) -> list[Entry]:
    """The files of a run directly in a folder; none if it has no weights."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    wanted = [p for p in paths if _is_part_of_run(PurePosixPath(p.name)) and p.is_file()]
    entries = [archives.on_disk(path) for path in wanted]
    return entries if any(map(_is_weights, entries)) else []


def _unzipped(source: bytes | Path, entry: Entry) -> list[Entry] | None:
    """The files of a run in a zip. None for a PyTorch file, which is a zip too."""
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    with archives.open_zip(stream, entry.name) as archive:
        if is_torch_zip(archive):
            return None
        members = archives.members_of(source, archive, entry.name)
    limits.require_modest_growth(entry.name, sum(member.size for member in members), entry.size)
    return [member for member in members if _is_part_of_run(member.path)]


def _open_run(
    entries: list[Entry],
    name: str,
    settings: Settings,
    dtype: torch.dtype | None,
    holder: str | None = None,
) -> Learner:
    holder = holder or f"The folder {name}"
    weights = [entry for entry in entries if _is_weights(entry)]
    require(
        weights,
        f"{holder} holds no weights. A run has state.pt or model_<step>.pt beside its "
        "config.yaml, or a .safetensors or .onnx file. Add one of those.",
    )
    runs, settings = _named_runs({entry.path.parent for entry in weights}), dict(settings)
    run = str(settings.pop("run", "" if len(runs) > 1 else next(iter(runs))))
    as_typed = [name for name in runs if str(parse_value(name)) == run]  # 0.10 arrives as 0.1
    run = as_typed[0] if run not in runs and len(as_typed) == 1 else run
    if run not in runs:
        raise Unanswered(
            f"{holder} holds {counted(len(runs), 'run')} ({listed(runs)}). Choose one, as in "
            f"load(path, run={min(runs)!r}) or path:run={min(runs)} on the command line.",
            [Question("run", "", str, tuple(runs))],
        )
    name = run if len(runs) > 1 else name
    entries, weights = (
        [e for e in some if e.path.parent == runs[run]] for some in (entries, weights)
    )
    by_name, snapshots = {entry.name: entry for entry in entries}, _snapshots(weights)
    require(len(by_name) == len(entries), f"{holder} holds two files of one name. Keep one run.")
    candidates = [by_name[latest] for latest in LATEST if latest in by_name][:1]
    candidates = candidates or [e for e in weights if e not in snapshots.values()]
    candidates = candidates or [snapshots[max(snapshots)]]
    require(
        len(candidates) == 1,
        f"{holder} holds several models ({', '.join(e.name for e in candidates[:5])}). "
        "Open one at a time.",
    )
    return _open(candidates[0], entries, name, settings, dtype)


def _named_runs(folders: set[PurePosixPath]) -> dict[str, PurePosixPath]:
    """Each by the parts of its path that not all of them share."""
    shared = set.intersection(*(set(folder.parts) for folder in folders))
    own = {"/".join(p for p in f.parts if p not in shared) or f.name or ".": f for f in folders}
    return dict(sorted((own if len(own) == len(folders) else {str(f): f for f in folders}).items()))


def _step_of(entry: Entry) -> int | None:
    match = _SNAPSHOT.fullmatch(entry.name)
    return None if match is None else int(match[1])


def _snapshots(entries: list[Entry]) -> dict[int, Entry]:
    found = {step: entry for entry in entries if (step := _step_of(entry)) is not None}
    return {step: found[step] for step in sorted(found)}


def _open(
    entry: Entry, beside: list[Entry], name: str, settings: Settings, dtype: torch.dtype | None
) -> Learner:
    settings, snapshots = dict(settings), _snapshots(beside)
    step = settings.pop("step", None)
    _require_within_limits(entry)
    if step is not None and not snapshots and container.is_ours(entry.read(), entry.name):
        return native.at_step(_open(entry, beside, name, settings, dtype), step)
    if step is not None:
        require(
            whole(step, "step", least=0) in snapshots,
            f"{name} has no snapshot at step {step}. "
            f"Its snapshots are at: {', '.join(map(str, snapshots)) or 'none'}.",
        )
        entry, name = snapshots[step], f"{name} model_{int(step)}"
    content = entry.read()
    if container.is_ours(content, entry.name):
        require(
            not settings,
            f"{entry.name} describes itself, so its only settings are dtype and step. "
            f"Remove {', '.join(settings)}.",
        )
        return native.from_bytes(content, name, dtype, entry.name)
    if onnx_file.is_onnx(content, entry.name):
        require(dtype is None, f"{entry.name} runs in the precision of its export. Remove dtype.")
        return onnx_file.from_bytes(content, entry.name, name, settings)
    weights = _foreign(content, entry.name)
    if weights.step is None:
        weights = dataclasses.replace(weights, step=_step_of(entry))
    configs = [e for e in beside if e.path.suffix.lower() in CONFIG_SUFFIXES]
    earlier = {
        step: Snapshot(partial(_open, file, configs, name, settings, dtype))
        for step, file in snapshots.items()
        if file is not entry and step != weights.step
    }
    config = _config(configs)
    return convert(weights, entry.name, entry.size, name, config, settings, dtype, earlier)


def _require_within_limits(entry: Entry) -> None:
    """From its size or its index, before it is read into memory."""
    with entry.open() as stream:
        start = stream.read(9)
        stream.seek(0)
        if onnx_file.is_onnx(start, entry.name) and not container.is_safetensors(start):
            limits.require_graph_size(entry.name, entry.size)
        limits.require_size(entry.name, entry.size, limits.MAX_FILE_BYTES)
        if container.is_safetensors(start):
            limits.require_numbers(entry.name, container.declared_numbers(stream, entry.name))
        elif entry.size > limits.MAX_NUMBERS and start.startswith(TORCH_STARTS):
            tensors = read_torch(stream, entry.size, entry.name).tensors.values()
            limits.require_numbers(entry.name, sum(math.prod(each.shape) for each in tensors))


def _config(files: list[Entry]) -> Config | None:
    """The run's own config. Some other project's says nothing about these weights."""
    files = [entry for entry in files if entry.name == "config.yaml"] or files
    configs = [read_config(entry.read(limits.MAX_CONFIG_BYTES), entry.name) for entry in files]
    configs = [config for config in configs if config.find("model.family") is not None]
    require(len(configs) < 2, "There are several configs. Keep only the run's config.yaml.")
    return configs[0] if configs else None


def _foreign(content: bytes, name: str) -> TorchFile:
    if container.is_safetensors(content):
        tensors = container.tensors_in(content, name)
        return TorchFile({k: Stored(tuple(t.shape), t.dtype, t.detach) for k, t in tensors.items()})
    if content.startswith(TORCH_STARTS):
        return read_torch(io.BytesIO(content), len(content), name)
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the file itself. Run git lfs pull.")
    if re.fullmatch(rb"[\s -~]+", content[:200]):
        raise InputError(
            f"{name} is text, not weights. If it is a run's config, give the run's folder. If it "
            "is a table, open it on the page /your-data, or with smootherlab.read_table."
        )
    found = "damaged, or not a checkpoint of a known kind" if content else "empty"
    raise InputError(f"{name} is {found}. Unpack any archive but a zip. {HOW_TO_EXPORT}")


class Snapshot(Learner, Derivatives):
    """A model from earlier in a run. It is read at each use, so that many cost no memory."""

    def __init__(self, opened: Callable[[], Learner]) -> None:
        self._opened = opened

    def __call__(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self._opened()(x, y, x_query)

    def jacobian(self, x: Tensor, y: Tensor, x_query: Tensor) -> Tensor:
        return self._opened().derivatives.jacobian(x, y, x_query)
