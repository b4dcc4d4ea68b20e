"""J of a user's `forward(xs, ys)` module, beside a few lines by hand; and its ONNX file's."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from timing import machine, print_table, seconds
from torch import Tensor, nn

import smootherlab as sl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from modules_support import Causal

N, ONNX_N = 48, 12


def by_hand(module: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    """A copy of the labels for each query, and one backward pass."""
    xs = torch.cat([x.expand(len(y), -1, -1), x[:, None]], 1)
    ys = nn.functional.pad(y, (0, 1)).repeat(len(y), 1).requires_grad_()
    return torch.autograd.grad(module(xs, ys)[:, -1].sum(), ys)[0][:, :-1]


def row(width: int, depth: int) -> list[str]:
    module, prompt = Causal(width=width, depth=depth).eval(), sl.sample(n=N)
    x, y = (torch.tensor(part, dtype=torch.float32) for part in (prompt.x, prompt.y))
    learner = sl.load(module)
    with tempfile.TemporaryDirectory() as folder:
        sl.save(learner, Path(folder) / "model.onnx")
        graph = sl.load(Path(folder) / "model.onnx")
    routes = (lambda: by_hand(module, x, y), lambda: sl.jacobian(learner, x, y))
    theirs, ours = np.median([[seconds(route, 1) for route in routes] for _ in range(7)], 0)
    short = x[:ONNX_N], y[:ONNX_N]  # differences take 2n² sequences
    exact = by_hand(module, *short).numpy()
    error = np.linalg.norm(sl.jacobian(graph, *short) - exact) / np.linalg.norm(exact)
    times = [f"{theirs:.3f} s", f"{ours:.3f} s", f"{ours / theirs:.2f}"]
    return [f"{depth} × {width}", *times, f"{error:.1e}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"J at n = {N}, on one thread of {machine()}\n")
    print_table(
        [
            "Layers × width",
            "By hand",
            "Ours",
            "Ratio",
            f"Error as ONNX, n = {ONNX_N}",
        ],
        [row(32, 2), row(64, 4)],
    )
