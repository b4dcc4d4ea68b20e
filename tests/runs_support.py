"""Synthetic runs in the formats of Garg et al. and Bai et al., and their models as plain loops."""

import numpy as np
import torch
import yaml


def _random(shapes, seed):
    generator = torch.Generator().manual_seed(seed)
    return {
        key: torch.randn(shape, generator=generator) / (max(shape) ** 0.5 if shape[1:] else 2)
        for key, shape in shapes.items()
    }


def _layer(name, weight, bias):
    return {f"{name}.weight": weight, f"{name}.bias": (bias,)}


def gpt2_weights(d=2, width=8, depth=2, points=9, seed=0):
    shapes = _layer("_read_in", (width, d), width) | _layer("_read_out", (1, width), 1)
    shapes |= _layer("_backbone.ln_f", (width,), width)
    shapes |= {"_backbone.wpe.weight": (2 * points, width), "_backbone.wte.weight": (5, width)}
    for i in range(depth):
        for name, shape in {
            "ln_1": (width,),
            "ln_2": (width,),
            "attn.c_attn": (width, 3 * width),
            "attn.c_proj": (width, width),
            "mlp.c_fc": (width, 4 * width),
            "mlp.c_proj": (4 * width, width),
        }.items():
            shapes |= _layer(f"_backbone.h.{i}.{name}", shape, shape[-1])
    mask = torch.ones(1, 1, 2 * points, 2 * points, dtype=torch.uint8).tril()
    buffers = {
        "_backbone.h.0.attn.bias": mask,
        "_backbone.h.0.attn.masked_bias": torch.tensor(-1e4),
    }
    return _random(shapes, seed) | buffers


def encoder_weights(d=2, width=8, depth=2, seed=0):
    shapes = _layer("_read_in", (width, d + 1), width) | _layer("_read_out", (1, width), 1)
    for i in range(depth):
        shapes |= {f"_{name}.{i}.weight": (width, width) for name in ("queries", "keys", "values")}
        for name in (f"_mlps.{i}.0", f"_mlps.{i}.2"):
            shapes |= _layer(name, (width, width), width)
        for name in (f"_lns_1.{i}", f"_lns_2.{i}"):
            shapes |= _layer(name, (width,), width)
    return _random(shapes, seed)


def config(family="gpt2", model=None, **training):
    steady = {"inc": 1, "interval": 100}
    curriculum = {
        "dims": {"start": 2, "end": 2} | steady,
        "points": {"start": 7, "end": 7} | steady,
    }
    if "tasks" not in training:
        training = {"task": "linear_regression", "task_kwargs": {}} | training
    sizes = {
        "family": family,
        "n_dims": 2,
        "n_embd": 8,
        "n_layer": 2,
        "n_head": 2,
        "n_positions": 9,
    }
    return {"model": sizes | (model or {}), "training": {"curriculum": curriculum} | training}


def write_run(folder, weights, settings, snapshots=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    moments = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 1e-3}]}
    state = {"model_state_dict": weights, "optimizer_state_dict": moments, "train_step": 1000}
    torch.save(state, folder / "state.pt")
    for step, earlier in (snapshots or {}).items():
        torch.save(earlier, folder / f"model_{step}.pt")
    return folder


def _softmax(scores):
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


class _Arithmetic:
    def __init__(self, weights):
        self.w = {key: value.double().numpy() for key, value in weights.items()}

    def norm(self, name, h):
        z = (h - h.mean(-1, keepdims=True)) / np.sqrt(h.var(-1, keepdims=True) + 1e-5)
        return z * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def linear(self, name, h):
        return h @ self.w[f"{name}.weight"].T + self.w.get(f"{name}.bias", 0)

    def conv(self, name, h):
        return h @ self.w[f"{name}.weight"] + self.w[f"{name}.bias"]


def gpt2_by_hand(weights, x, y, query, heads=2, depth=2):
    m = _Arithmetic(weights)
    tokens = [
        t for row, label in zip(x, y, strict=True) for t in (row, np.eye(len(row))[0] * label)
    ]
    h = m.linear("_read_in", np.array([*tokens, query]))
    h = h + m.w["_backbone.wpe.weight"][: len(h)]
    for block in (f"_backbone.h.{i}" for i in range(depth)):
        q, k, v = np.split(m.conv(f"{block}.attn.c_attn", m.norm(f"{block}.ln_1", h)), 3, 1)
        read = np.zeros_like(h)
        for t in range(len(h)):
            for part in np.split(np.arange(h.shape[1]), heads):
                scores = k[: t + 1, part] @ q[t, part] / np.sqrt(len(part))
                read[t, part] = _softmax(scores) @ v[: t + 1, part]
        h = h + m.conv(f"{block}.attn.c_proj", read)
        u = m.conv(f"{block}.mlp.c_fc", m.norm(f"{block}.ln_2", h))
        gelu = u / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (u + 0.044715 * u**3)))
        h = h + m.conv(f"{block}.mlp.c_proj", gelu)
    return m.linear("_read_out", m.norm("_backbone.ln_f", h[-1]))[0]


def encoder_by_hand(weights, x, y, query, activation="relu", normalize=True, norms=True, mlp=True):
    m = _Arithmetic(weights)
    norm = m.norm if norms else lambda name, h: h
    h = m.linear("_read_in", np.vstack([np.c_[x, y], np.r_[query, 0]]))
    for i in range(2):
        q, k, v = (m.linear(f"_{name}.{i}", h) for name in ("queries", "keys", "values"))
        rows = [np.maximum(k @ one, 0) if activation == "relu" else _softmax(k @ one) for one in q]
        h = norm(f"_lns_1.{i}", h + np.array(rows) @ v / (len(h) if normalize else 1))
        hidden = np.maximum(m.linear(f"_mlps.{i}.0", h), 0)
        h = norm(f"_lns_2.{i}", h + m.linear(f"_mlps.{i}.2", hidden)) if mlp else h
    return m.linear("_read_out", h[-1])[0]
