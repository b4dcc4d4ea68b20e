"""A training run in a folder: resumable, and never written over another."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path

import filelock
import torch

from ..checkpoints import container
from ..checkpoints.native import Header, Tensors, contents
from ..errors import InputError
from ..tasks import task_from
from .devices import best_device, usable_devices
from .recipe import Recipe, recipe_from
from .trainer import Trainer

MODEL, STATE, LOCK = "model.safetensors", "state.safetensors", ".lock"
SAVE_EVERY = 20.0  # seconds

OnStep = Callable[[Trainer], None]


def train(
    recipe: Recipe, folder: Path, on_step: OnStep | None = None, device: str | None = None
) -> Path:
    """Train to the end, going on from the folder's saved state. Returns the model's path.

    If `on_step` raises KeyboardInterrupt, the run is saved before it stops.
    """
    device = usable_devices(device or best_device())[0]
    with claimed(folder, "Another process is training"):
        if (folder / MODEL).exists():
            _require_same_run(recipe, container.read(folder / MODEL)[1], folder)
        else:
            _train(Trainer(recipe, device), folder, on_step)
    return folder / MODEL


def claimed(folder: Path, busy: str) -> filelock.AcquireReturnProxy:
    """Make the folder, and lock it against other processes until the `with` block ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{busy} in {folder}. Choose another folder.") from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder."
        ) from None


def _train(trainer: Trainer, folder: Path, on_step: OnStep | None) -> None:
    def save_state() -> None:
        _save(folder / STATE, trainer.state(), contents(trainer.learner())[1] | {"kind": "run"})

    if (folder / STATE).exists():
        tensors, header = container.read(folder / STATE)
        _require_same_run(trainer.recipe, header, folder)
        trainer.restore(tensors, header["log"])
    else:
        save_state()  # claims the folder for this recipe
    threads = torch.get_num_threads()
    torch.set_num_threads(trainer.log["threads"])  # the order of sums depends on their number
    try:
        saved = time.monotonic()
        while not trainer.finished:
            trainer.advance()
            if time.monotonic() - saved > SAVE_EVERY:
                save_state()
                saved = time.monotonic()
            try:
                if on_step is not None:
                    on_step(trainer)
            except KeyboardInterrupt:
                save_state()
                raise
    finally:
        torch.set_num_threads(threads)
    _save(folder / MODEL, *contents(trainer.learner()))
    for leftover in [folder / STATE, *folder.glob(".*.safetensors.*.partial")]:
        leftover.unlink()


def _save(path: Path, tensors: Tensors, header: Header) -> None:
    try:
        container.write(path, tensors, header)
    except InputError as error:
        cause = getattr(error.__context__, "strerror", "it is a folder")
        raise InputError(
            f"Cannot write {path}: {cause}. Make room or allow writing there, then run the same "
            "command again: it resumes from the last save."
        ) from None


def _require_same_run(recipe: Recipe, header: Header, folder: Path) -> None:
    difference = "it has no recipe"
    if header.get("recipe"):
        # The header's own task, since a stored recipe must never run the code that it names.
        theirs = recipe_from(header["recipe"] | {"task": task_from(header["task"])})
        names = [field.name for field in dataclasses.fields(recipe)]
        changed = [name for name in names if getattr(theirs, name) != getattr(recipe, name)]
        difference = f"it differs in {', '.join(changed)}" if changed else ""
    if difference:
        raise InputError(
            f"{folder} holds another run: {difference}. Nothing was changed. Choose another folder."
        )
