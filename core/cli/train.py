"""Train a model from a recipe. Run it again to resume."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..training.trainer import Trainer


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a shipped model's name or a TOML file")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--steps", type=int, metavar="N", help="replaces the recipe's steps")


def run(arguments: argparse.Namespace) -> None:
    from ..training.recipe import read_recipe
    from ..training.run import train

    recipe = read_recipe(arguments.recipe, arguments.steps)
    print(f"The model is in {train(recipe, arguments.out, _progress_printer())}")


def _progress_printer() -> Callable[["Trainer"], None]:
    terminal = sys.stderr.isatty()
    printed = -float("inf")

    def show(trainer: "Trainer") -> None:
        nonlocal printed
        if time.monotonic() - printed < (0.5 if terminal else 15) and not trainer.finished:
            return
        printed = time.monotonic()
        log, steps = trainer.log, trainer.recipe.steps
        loss, floor = log["loss"][-200:], log["floor"][-200:]
        line = f"step {trainer.step}/{steps}  loss {sum(loss) / len(loss):.4f}"
        if floor:
            line += f"  Bayes floor {sum(floor) / len(floor):.4f}"
        line += f"  {log['seconds'] / trainer.step * (steps - trainer.step) / 60:.1f} min left  "
        print(line, end="\r" if terminal and not trainer.finished else "\n", file=sys.stderr)

    return show
