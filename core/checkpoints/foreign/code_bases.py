"""The two model families of Garg et al. (2022) and Bai et al. (2023), as our transformer."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from torch import Tensor

from ...errors import InputError
from ...models.architecture import Architecture
from ...settings import require
from .. import limits
from .torch_file import AS_ONNX, Stored

Shape = tuple[int, ...]
Tensors = dict[str, Tensor]
PARTS = ("weight", "bias")


@dataclass(frozen=True)
class Question:
    """Something that the tensors cannot tell. Any answer runs; only one gives the right J."""

    setting: str
    config_key: str
    kind: Any
    choices: tuple[Any, ...]
    default: Any = None  # what the trainer assumes when its config leaves the key out
    shown: Any = None  # what the tensors show, which needs no config


@dataclass(frozen=True)
class CodeBase:
    """One model's tensors, under their names, and what is needed to convert them."""

    name: str  # as in config.yaml
    title: str
    sizes: dict[str, int]  # by their keys in config.yaml
    shapes: dict[str, Shape]
    questions: tuple[Question, ...]
    architecture: Callable[..., Architecture]  # from the answers, and `link`
    converted: Callable[[Tensors], Tensors]


def recognise(saved: dict[str, Stored], name: str) -> tuple[CodeBase, dict[str, Stored]]:
    """The family, and exactly the tensors that it needs."""
    tensors = _without_prefixes(saved, name)
    try:
        if "_backbone.wpe.weight" in tensors:
            unused = re.compile(r"_backbone\.(wte\.weight|h\.\d+\.attn\.(masked_)?bias)")
            tensors = {key: value for key, value in tensors.items() if not unused.fullmatch(key)}
            family = _gpt2(tensors, name)
        elif "_queries.0.weight" in tensors:
            family = _encoder(tensors, name)
        else:
            raise InputError(
                f"{name} holds {len(saved)} tensors of an unknown model ({_some(list(saved))}). "
                "Weights alone open only for the gpt2 and EncoderTF models of Garg et al. and "
                f"Bai et al. {AS_ONNX}"
            )
    except InputError:
        raise
    except (KeyError, ValueError):
        raise InputError(f"{name} lacks part of its embedding. {AS_ONNX}") from None
    # Counters and seeds, such as the n_averaged of an AveragedModel, are not weights.
    tensors = {k: v for k, v in tensors.items() if v.dtype.is_floating_point or k in family.shapes}
    limits.require_numbers(name, sum(math.prod(stored.shape) for stored in tensors.values()))
    shapes = {key: stored.shape for key, stored in tensors.items()}
    for fault, keys in {
        "lacks": [key for key in family.shapes if key not in shapes],
        "also holds": [key for key in shapes if key not in family.shapes],
        "has another shape for": [k for k, s in shapes.items() if family.shapes.get(k) != s],
    }.items():
        require(
            not keys,
            f"{name} resembles {family.title}, but {fault} {_some(keys)}. {AS_ONNX}",
        )
    if family.name == "EncoderTF":
        family = replace(family, questions=(*family.questions, *_switches(tensors)))
    return family, tensors


def _switches(tensors: dict[str, Stored]) -> tuple[Question, Question]:
    """An EncoderTF saves its norms and MLPs even if it never calls them.

    A norm that was never called still has weights of exactly 1 and 0, as it has before training.
    Without MLPs, the second norm of each layer is not called.
    """

    def trained(prefix: str) -> bool:
        own = (key for key in tensors if key.startswith(prefix))
        return any((tensors[key].read() != float(key.endswith("weight"))).any() for key in own)

    first, second = trained("_lns_1."), trained("_lns_2.")
    return (
        Question("norms", "", bool, (True, False), shown=first or second or None),
        Question("mlp", "", bool, (True, False), shown=second if first or second else None),
    )


def _some(keys: list[str]) -> str:
    return ", ".join(key[:60] for key in keys[:3]) + (", …" if len(keys) > 3 else "")


def _without_prefixes(saved: dict[str, Stored], name: str) -> dict[str, Stored]:
    """DataParallel, torch.compile and trainers such as Lightning each add to the names."""
    plain = {re.sub(r"(?<![^.])(module|_orig_mod)\.", "", key): v for key, v in saved.items()}
    anchors = [key for key in plain if key.endswith("_read_in.weight")]
    require(
        len(anchors) < 2 and len(plain) == len(saved),
        f"{name} holds several models ({_some(anchors)}). Save one in a file of its own.",
    )
    prefix = anchors[0].removesuffix("_read_in.weight") if anchors else ""
    return {key.removeprefix(prefix): value for key, value in plain.items()}


def _depth(tensors: dict[str, Stored], pattern: str, name: str) -> int:
    depth = max(1, sum(re.fullmatch(pattern, key) is not None for key in tensors))
    limits.require_depth(name, depth)
    return depth


def _affine(layers: dict[str, Shape], bias_axis: int = 0) -> dict[str, Shape]:
    return {
        f"{layer}.{part}": shape if part == "weight" else (shape[bias_axis],)
        for layer, shape in layers.items()
        for part in PARTS
    }


def _renamed(tensors: Tensors, names: dict[str, str]) -> Tensors:
    return {
        f"{ours}.{part}": tensors[f"{theirs}.{part}"]
        for ours, theirs in (names | {"embed": "_read_in", "read_out": "_read_out"}).items()
        for part in PARTS
        if f"{theirs}.{part}" in tensors
    }


def _gpt2(tensors: dict[str, Stored], name: str) -> CodeBase:
    width, d = tensors["_read_in.weight"].shape
    positions, _ = tensors["_backbone.wpe.weight"].shape
    depth = _depth(tensors, r"_backbone\.h\.\d+\.ln_1\.weight", name)
    block: dict[str, Shape] = {
        "ln_1": (width,),
        "ln_2": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
    }
    shapes = {"_backbone.wpe.weight": (positions, width)} | _affine(
        {"_read_in": (width, d), "_backbone.ln_f": (width,), "_read_out": (1, width)}
    )
    for i in range(depth):
        shapes |= _affine({f"_backbone.h.{i}.{key}": s for key, s in block.items()}, -1)

    def architecture(heads: int, link: Any) -> Architecture:
        return Architecture(
            *(d, depth, width, heads),
            layout="interleaved",
            activation="gelu-tanh",
            attention_bias=True,
            positions=positions,
            link=link,
        )

    def converted(theirs: Tensors) -> Tensors:
        ours = _renamed(theirs, {"final_norm": "_backbone.ln_f"})
        ours["positions"] = theirs["_backbone.wpe.weight"]
        targets = ("attention_norm", "mlp_norm", "query key value", "out", "mlp_in", "mlp_out")
        for i in range(depth):
            for source, target in zip(block, map(str.split, targets), strict=True):
                for part in PARTS:  # GPT-2 keeps its matrices transposed
                    pieces = theirs[f"_backbone.h.{i}.{source}.{part}"].t().chunk(len(target))
                    for layer, piece in zip(target, pieces, strict=True):
                        ours[f"blocks.{i}.{layer}.{part}"] = piece
        return ours

    divisors = tuple(heads for heads in range(1, min(width, 256) + 1) if width % heads == 0)
    return CodeBase(
        "gpt2",
        "the GPT-2 of Garg et al.",
        {"n_dims": d, "n_embd": width, "n_layer": depth, "n_positions": positions // 2},
        shapes,
        (Question("heads", "model.n_head", int, divisors),),
        architecture,
        converted,
    )


def _encoder(tensors: dict[str, Stored], name: str) -> CodeBase:
    width, inputs = tensors["_read_in.weight"].shape
    depth = _depth(tensors, r"_queries\.\d+\.weight", name)
    square = (width, width)
    shapes = _affine({"_read_in": (width, inputs), "_read_out": (1, width)})
    names: dict[str, str] = {}
    for i in range(depth):
        maps = {"query": f"_queries.{i}", "key": f"_keys.{i}", "value": f"_values.{i}"}
        mlp = {"mlp_in": f"_mlps.{i}.0", "mlp_out": f"_mlps.{i}.2"}
        norms = {"attention_norm": f"_lns_1.{i}", "mlp_norm": f"_lns_2.{i}"}
        shapes |= {f"{layer}.weight": square for layer in maps.values()}
        shapes |= _affine(dict.fromkeys(mlp.values(), square))
        shapes |= _affine(dict.fromkeys(norms.values(), (width,)))
        names |= {f"blocks.{i}.{ours}": theirs for ours, theirs in (maps | mlp | norms).items()}

    def architecture(
        activation: Any, normalize: bool, norms: bool, mlp: bool, link: Any
    ) -> Architecture:
        return Architecture(
            *(inputs - 1, depth, width),
            heads=1,  # whatever n_head says
            hidden=width if mlp else 0,
            layout="joint",
            attention=activation,
            scale_scores=False,
            average=normalize,
            norm="post" if norms else "none",
            activation="relu",
            output_projection=False,
            link=link,
        )

    activations = Literal["relu", "softmax"]
    return CodeBase(
        "EncoderTF",
        "the EncoderTF of Bai et al.",
        {"n_dims": inputs - 1, "n_embd": width, "n_layer": depth},
        shapes,
        (
            Question(
                "activation", "model.encoder_activation", activations, ("relu", "softmax"), "relu"
            ),
            Question("normalize", "model.normalize_attn", bool, (True, False), True),
        ),
        architecture,
        lambda theirs: _renamed(theirs, names),
    )
