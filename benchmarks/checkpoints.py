"""Users' checkpoints beside torch's fastest route: a GPT-2 of the papers' size, and an encoder."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from jacobian import HEADER, curve_row, jacobian_row
from timing import machine, peak_megabytes, print_table

import smootherlab as sl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from runs_support import config, gpt2_weights, write_run

LIMIT_MEGABYTES = 2000
SIZES = {"n_dims": 20, "n_embd": 256, "n_layer": 12, "n_head": 8, "n_positions": 101}
WORK = """
gpt, prompt = sl.load({folder!r}), sl.sample("linear:d=20", n=40)
sl.df_curve(gpt, prompt.x, prompt.y), sl.jacobian(gpt, prompt.x, prompt.y)
"""


def write_gpt2(folder: Path) -> None:
    """A run of Garg et al., with 22 million random numbers."""
    weights = gpt2_weights(d=20, width=256, depth=12, points=101)
    weights["_backbone.wte.weight"] = torch.randn(50257, 256)
    curriculum = {"dims": {"start": 20, "end": 20}, "points": {"start": 41, "end": 41}}
    write_run(folder, weights, config(model=SIZES, curriculum=curriculum))


def main() -> None:
    torch.set_num_threads(1)
    print(f"One thread of {machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        write_gpt2(Path(folder))
        gpt, prompt = sl.load(folder), partial(sl.sample, "linear:d=20")
        rows = [
            jacobian_row("GPT-2 (12 layers, width 256, d = 20)", gpt, prompt(n=40)),
            curve_row("That GPT-2", gpt, prompt(n=16)),
            jacobian_row("`encoder-noise-mixed`", sl.load("encoder-noise-mixed"), prompt(n=128)),
        ]
        print_table(HEADER, rows)
        setup = "import smootherlab as sl; sl.jacobian"
        idle, peak = peak_megabytes(setup, WORK.format(folder=folder))
    print(f"Opening it, its df curve and J take {peak:.0f} MB at the peak, from {idle:.0f} idle.")
    if peak > LIMIT_MEGABYTES:
        sys.exit(f"The peak is over {LIMIT_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
