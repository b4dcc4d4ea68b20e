"""Time and memory for a GPT-2 of the papers' size: 22M parameters, d = 20, n = 40."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from timing import machine, peak_megabytes, print_table, seconds

import smootherlab as sl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from runs_support import config, gpt2_weights, write_run

LIMIT_MEGABYTES = 2000
SIZES = {"n_dims": 20, "n_embd": 256, "n_layer": 12, "n_head": 8, "n_positions": 101}


def main() -> None:
    torch.set_num_threads(1)
    weights = gpt2_weights(d=20, width=256, depth=12, points=101)
    weights["_backbone.wte.weight"] = torch.randn(50257, 256)
    prompt = sl.sample("linear:d=20", n=40)
    rows, peaks = [], []
    with tempfile.TemporaryDirectory() as folder:
        run = write_run(Path(folder), weights, config(model=SIZES))
        for dtype in ("float32", "float64"):
            load = f"learner = sl.load({folder!r}, dtype={dtype!r})"
            idle, peak = peak_megabytes(
                "import smootherlab as sl; p = sl.sample('linear:d=20', n=40)",
                f"{load}; sl.jacobian(learner, p.x, p.y)",
            )
            opening = seconds(partial(sl.load, run, dtype=dtype), 1, warm_up=False)
            learner = sl.load(run, dtype=dtype)
            taken = seconds(partial(sl.jacobian, learner, prompt.x, prompt.y), 1, warm_up=False)
            rows.append([dtype, f"{opening:.1f}", f"{taken:.1f}", f"{idle:.0f}", f"{peak:.0f}"])
            peaks.append(peak)
    print(f"{sum(w.numel() for w in weights.values()):,} numbers; one thread of {machine()}\n")
    print_table(["Precision", "Open (s)", "J (s)", "Idle (MB)", "Peak (MB)"], rows)
    if max(peaks) > LIMIT_MEGABYTES:
        sys.exit(f"The peak is over {LIMIT_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
