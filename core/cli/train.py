"""Train a model from a recipe. Run it again to resume."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..training.trainer import Trainer

LOG_EVERY = 15.0  # seconds between lines, where the output is not a terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a shipped model's name or a TOML file")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--steps", type=int, metavar="N", help="replaces the recipe's steps")
    parser.add_argument(
        "--device", help="cpu, mps, cuda or cuda:N (default: a GPU if there is one)"
    )


def run(arguments: argparse.Namespace) -> None:
    from ..training.folder import train
    from ..training.recipe import read_recipe

    recipe = read_recipe(arguments.recipe, arguments.steps)
    with _progress() as show, _deferred_interrupt() as interrupted:

        def on_step(trainer: "Trainer") -> None:
            show(trainer)
            if interrupted.is_set():
                raise KeyboardInterrupt

        try:
            path = train(recipe, arguments.out, on_step, arguments.device)
        except KeyboardInterrupt:
            print("\nThe run is saved. The same command resumes it.", end="", file=sys.stderr)
            raise
    print(f"The model is in {path}")


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C waits for the end of the step, since half a step cannot be saved."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # no signal comes there
        yield interrupted
        return
    earlier = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def _progress() -> Iterator[Callable[["Trainer"], None]]:
    from tqdm import tqdm

    bar = None

    def show(trainer: "Trainer") -> None:
        nonlocal bar
        if bar is None:  # only now is it known from which step the run goes on
            pause = 0.5 if sys.stderr.isatty() else LOG_EVERY
            total, done = trainer.recipe.steps, trainer.step - 1
            bar = tqdm(total=total, initial=done, unit="step", mininterval=pause, maxinterval=pause)
        means = {"loss": trainer.log["loss"][-200:], "Bayes floor": trainer.log["floor"][-200:]}
        text = ", ".join(f"{name} {fmean(last):.4f}" for name, last in means.items() if last)
        bar.set_postfix_str(text, refresh=False)
        bar.update()

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
