"""A training run in a folder: resumable, and never written over another."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import torch

from ..checkpoints import container
from ..errors import InputError
from .recipe import Recipe, recipe_from
from .trainer import Trainer

MODEL, STATE, LOCK = "model.safetensors", "state.safetensors", ".lock"
SAVE_EVERY = 20.0  # seconds


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def train(
    recipe: Recipe,
    folder: Path,
    on_step: Callable[[Trainer], None] | None = None,
    device: str | None = None,
) -> Path:
    """Train to the end, going on from the folder's saved state. Returns the model's path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / LOCK)
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another process is training in {folder}. Choose another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder."
        ) from None
    try:
        if (folder / MODEL).exists():
            _require_same_run(recipe, container.read(folder / MODEL)[1], folder)
        else:
            _train(Trainer(recipe, device or best_device()), folder, on_step)
        return folder / MODEL
    finally:
        lock.release()


def _train(trainer: Trainer, folder: Path, on_step: Callable[[Trainer], None] | None) -> None:
    def save_state() -> None:
        container.write(folder / STATE, trainer.state(), trainer.header() | {"kind": "run"})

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
            if on_step is not None:
                on_step(trainer)
    finally:
        torch.set_num_threads(threads)
    container.write(folder / MODEL, trainer.network.state_dict(), trainer.header())
    for leftover in [folder / STATE, *folder.glob(".*.safetensors.*.partial")]:
        leftover.unlink()


def _require_same_run(recipe: Recipe, header: dict[str, Any], folder: Path) -> None:
    theirs = recipe_from(header["recipe"]).to_settings() if header.get("recipe") else {}
    changed = [key for key, value in recipe.to_settings().items() if theirs.get(key) != value]
    if changed:
        what = f"it differs in {', '.join(changed)}" if theirs else "it has no recipe"
        raise InputError(
            f"{folder} holds another run: {what}. Nothing was changed. Choose another folder."
        )
