"""Users' checkpoints beside the release: a GPT-2 of the papers' size, and an encoder.

Each side runs in a process of its own, on one thread. They alternate, so a busy spell slows both.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from jacobian import multiply_rates, operations
from servers import released_package
from timing import machine, peak_megabytes, print_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from runs_support import config, gpt2_weights, write_run

LIMIT_MEGABYTES = 2000
SIZES = {"n_dims": 20, "n_embd": 256, "n_layer": 12, "n_head": 8, "n_positions": 101}
SETUP = """
import time, warnings, torch, smootherlab as sl
torch.set_num_threads(1)
warnings.simplefilter("ignore")
gpt, encoder = sl.load({folder!r}), sl.load("encoder-noise-mixed")
short, long = (sl.sample("linear:d=20", n=n, noise=0.1) for n in (40, 128))
sl.jacobian(gpt, short.x[:8], short.y[:8])
"""
CASES = {  # title: call, target, rounds
    "GPT-2: J, n = 40": ("sl.jacobian(gpt, short.x, short.y)", 3, 3),
    "GPT-2: df curve, n = 1..40": ("sl.df_curve(gpt, short.x, short.y)", 15, 1),
    # A study's time is proportional to its problems, of which it has 16 by default.
    "GPT-2: SURE study, 2 × 40": ("sl.sure_study(gpt, 2, n=40, task='linear:d=20')", 2, 1),
    "`encoder-noise-mixed`: J, n = 128": ("sl.jacobian(encoder, long.x, long.y)", 2, 7),
}
TIMER = """
import sys
for call in sys.stdin:
    started = time.perf_counter()
    eval(call)
    print(time.perf_counter() - started, flush=True)
"""


def write_gpt2(folder: Path) -> None:
    """A run of Garg et al., with 22 million random numbers."""
    weights = gpt2_weights(d=20, width=256, depth=12, points=101)
    weights["_backbone.wte.weight"] = torch.randn(50257, 256)
    curriculum = {"dims": {"start": 20, "end": 20}, "points": {"start": 41, "end": 41}}
    write_run(folder, weights, config(model=SIZES, curriculum=curriculum))


def seconds_in(process: "subprocess.Popen[str]", call: str) -> float:
    assert process.stdin and process.stdout
    print(call, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(setup: str) -> None:
    names: dict[str, object] = {}
    exec(setup, names)
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    words, rows = [sys.executable, "-c", setup + TIMER], []
    with (
        released_package() as folder,
        start(words, env=os.environ | {"PYTHONPATH": folder}, cwd=folder) as old,
        start(words) as new,
    ):
        for side in (old, new):
            seconds_in(side, "None")
        rate = multiply_rates()[1]
        for title, (call, target, rounds) in CASES.items():
            times = [[seconds_in(side, call) for side in (old, new)] for _ in range(rounds)]
            before, now = np.median(times, 0)
            share = operations(partial(eval, call, names)) / now / rate
            figures = [f"{before:.3g} s", f"{now:.3g} s", f"{before / now:.1f}", str(target)]
            rows.append([title, *figures, f"{share:.0%}"])
    print_table(["Case", "Release", "Now", "Ratio", "Target", "Share of the product rate"], rows)


def main() -> None:
    torch.set_num_threads(1)
    print(f"One thread of {machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        write_gpt2(Path(folder))
        setup = SETUP.format(folder=folder)
        compare(setup)
        idle, peak = peak_megabytes(
            "import smootherlab as sl; sl.jacobian",
            setup + "sl.df_curve(gpt, short.x, short.y); sl.jacobian(gpt, short.x, short.y)",
        )
    print(f"Opening it, its df curve and J take {peak:.0f} MB at the peak, from {idle:.0f} idle.")
    if peak > LIMIT_MEGABYTES:
        sys.exit(f"The peak is over {LIMIT_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
