"""A user's module as an ONNX graph, and the comparison of the two."""

import contextlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor, distributions, nn

from ..errors import InputError
from ..learners.external.graph import GraphLearner
from ..learners.external.learner import OutsideLearner
from ..learners.external.model import Model, OverLimit, Prompt, Signature
from ..learners.external.outputs import CannotFit, FromTorch, Quantiles, marginals, unwrapped
from ..learners.external.probes import made_up, next_places, spread_over
from ..learners.external.runner import every
from ..learners.external.stored import BY_QUANTILES, StoredDistribution
from ..learners.tensors import differentiating, module_copy
from ..progress import track
from ..settings import require

LONGEST = 1024  # the context that a file accepts, unless the module states its own
ALWAYS_COMPARED = {*range(1, 129), 256, 512, 1024, 2048}  # since an operator may be mistranslated
SIZES_ADVICE = (
    "An export follows one path through the code, so put no if on a size or a value. Take sizes "
    "from x.shape, never through len(), int() or math: log n is torch.ones_like(y).sum(1).log()."
)

Traced = Callable[[int, int, int], bool]
"""Whether, at sizes b, n and q, the module is known to take the path that the exporter followed."""


@dataclass(frozen=True)
class Exported:
    model: Any  # an onnx.ModelProto
    levels: Sequence[float] | None = None  # if it returns plain quantiles
    stored: StoredDistribution | None = None
    traced: Traced = lambda b, n, q: False


def export(learner: OutsideLearner) -> Exported:
    learner.measure_limits()
    found = learner.resolved()
    model, answer = found.model, found.output.distribution
    require(
        model.signature is not Signature.SINGLE and model.form == "tensor",
        f"To be saved as ONNX, {learner.label} must be written in torch with a batch axis: "
        "forward(xs, ys), or forward(x, y, x_query) on shapes (b, n, d), (b, n) and (b, q, d).",
    )
    stored = StoredDistribution.of(answer.inner) if isinstance(answer, FromTorch) else None
    names = ["xs", "ys"] if model.is_sequence else ["x", "y", "x_query"]
    prompt = made_up(learner.traits, *found.probe[0].shape)[: len(names)]
    example = tuple(torch.stack([part] * 5).to(model.dtype) for part in prompt)
    outputs = stored.outputs if stored else ["prediction"]
    try:
        with differentiating(), _quietly():  # with gradients on, torch takes no fused shortcut
            graph, traced = _trace(_Plain(model, stored).eval(), example, names, outputs)
    except Exception as error:
        cause = error.__cause__ or error
        reason = (str(cause).strip() or type(cause).__name__).splitlines()[0][:300].rstrip(".")
        odd = stored is not None and stored.family == BY_QUANTILES
        raise InputError(
            f"torch cannot export {learner.label} to ONNX with a free batch and length: {reason}. "
            + odd * "If its distribution has no icdf, return quantiles: {0.1: …, 0.5: …, 0.9: …}. "
            + f"ONNX lacks some operations, such as linalg.solve. {SIZES_ADVICE}"
        ) from error
    levels = answer.levels if isinstance(answer, Quantiles) else None
    return Exported(graph, levels, stored, traced)


def _trace(
    module: nn.Module, example: tuple[Tensor, ...], inputs: list[str], outputs: list[str]
) -> tuple[Any, Traced]:
    """The graph, with a free batch and length."""
    import onnx

    run: Any = partial(torch.onnx.export, module, example, input_names=inputs, output_names=outputs)
    if not any(isinstance(part, nn.RNNBase) for part in module.modules()):
        free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
        program = run(dynamic_shapes=(tuple(free for _ in inputs),), verbose=False)
        return program.model_proto, _within_guards(program.exported_program)
    # torch's newer exporter fixes the length of a recurrent layer, so the older one is used.
    # It keeps no guards, but warns wherever Python reads a size or a value.
    axes = {name: {0: "b", 1: "q" if name == "x_query" else "n"} for name in inputs}
    with warnings.catch_warnings(record=True, action="always") as caught:
        run(file := io.BytesIO(), dynamo=False, dynamic_axes=axes)
    reads = any(
        each.category is torch.jit.TracerWarning and not each.filename.startswith(torch.__path__[0])
        for each in caught
    )
    if reads:
        nodes = torch.export.export(module, example).graph.nodes  # it refuses a branch on a value
        if any(re.search(r"\.item\.|_local_scalar", str(node.target)) for node in nodes):
            raise ValueError("item() or float() would fix a value. Keep it as a tensor")
    return onnx.ModelProto.FromString(file.getvalue()), lambda b, n, q: not reads


def _within_guards(program: Any) -> Traced:
    """The exporter records every test of a size that the code made, as a range or a guard."""
    names = program.graph_signature.user_inputs
    shapes = [node.meta["val"].shape for node in program.graph.nodes if node.name in names]
    known = shapes[0][0].node.shape_env
    guards = [each.expr for each in (*known.guards, *known.deferred_runtime_asserts.get(None, ()))]
    for size, allowed in program.range_constraints.items():
        guards += [size >= allowed.lower, size <= min(allowed.upper, 2**62)]
    guards = [known.replace(guard) for guard in guards]

    def traced(b: int, n: int, q: int) -> bool:
        sizes: dict[Any, int] = {}
        for shape, length in zip(shapes, (n, n, q), strict=False):
            sizes |= {shape[0].node.expr: b, shape[1].node.expr: length}
        held = (guard.xreplace(sizes) == True for guard in guards)  # noqa: E712  # or unknown
        return all(size.is_Symbol for size in sizes) and all(held)

    return traced


class _Plain(nn.Module):
    """The model with the batch axis first, and tensors as its only outputs."""

    def __init__(self, model: Model, stored: StoredDistribution | None) -> None:
        super().__init__()
        function: Any = model.function
        self.model = function if model.device.type == "cpu" else module_copy(function).cpu()
        self.stored, self.batch_axis = stored, int(model.rows_first)
        self.levels = model.declared.quantiles

    def forward(self, *prompt: Tensor) -> Any:
        returned = self.model(*(part.transpose(0, self.batch_axis) for part in prompt))
        output = unwrapped(returned)
        if self.levels and isinstance(returned, tuple) and getattr(output, "ndim", 0) == 2:
            output = torch.stack(returned, -1)
        if isinstance(output, Mapping):
            output = torch.stack([output[level] for level in sorted(output)], -1)
        outputs = self.stored.values(marginals(output)) if self.stored else (output,)
        return tuple(each.transpose(0, self.batch_axis) for each in outputs)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs at length, and cannot trace a distribution's checks of its arguments."""
    validating, disabled = distributions.Distribution._validate_args, logging.root.manager.disable
    distributions.Distribution.set_default_validate_args(False)
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        distributions.Distribution.set_default_validate_args(validating)
        logging.disable(disabled)


def remove_sources(model: Any) -> None:
    """Exporters note the user's paths and source lines, also in subgraphs and functions."""
    import onnx

    kinds = ("Model", "Graph", "Function", "Node", "Attribute", "ValueInfo", "Tensor")
    for part in every(model, tuple(getattr(onnx, f"{kind}Proto") for kind in kinds)):
        for field in {"metadata_props", "doc_string"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(field)


def longest_alike(learner: OutsideLearner, reopened: GraphLearner, traced: Traced) -> int:
    """The longest context up to which the file answers as the module does; 0 if there is none.

    They are compared at every length at which the module may leave the path that was traced.
    """
    module, graph, traits = learner.resolved().model, reopened.resolved().model, learner.traits
    (example, d), top = learner.resolved().probe[0].shape, reopened.traits.max_n or LONGEST

    def alike(n: int, b: int = 1, q: int = 2) -> bool:
        x, y, _ = made_up(traits, n, d)
        q = 1 if module.is_sequence else q
        queries = next_places(x, 2) if traits.forecasts else x[spread_over(n, q)]
        labels = torch.stack([y.roll(i) for i in range(b)])
        prompts = x.repeat(b, 1, 1), labels, queries.repeat(b, q, 1)[:, :q]
        same = _alike(module, graph, prompts)
        return n <= example if same is None else same  # a file has no least length

    def untraced(n: int, b: int = 2, q: int = 2) -> bool:
        return not traced(b, n + module.is_sequence, q)  # a sequence's last row is its query

    for axis in "bq":
        others = (size for size in range(2, LONGEST) if untraced(example, **{axis: size}))
        if not all(alike(example, **{axis: size}) for size in {1, 3, 100, *islice(others, 8)}):
            return 0
    good = 0
    for n in track(range(1, top + 1)):
        counts = [q for q in (2, n) if untraced(n, q=q)][: 1 + (not module.is_sequence)]
        if not counts and (n in ALWAYS_COMPARED or n == top or untraced(n + 1)):
            counts = [32]
        if not all(alike(n, q=q) for q in counts):
            break
        good = n if counts else good
    return good if good >= example else 0


def _alike(module: Model, graph: Model, prompts: Prompt) -> bool | None:
    """Whether they give the same predictions and spread. None if the module gives none."""
    wanted = None
    try:
        with differentiating(), warnings.catch_warnings(action="ignore"):
            wanted = _summary(module, prompts)
            got = _summary(graph, prompts)
    except (CannotFit, OverLimit):
        return None if wanted is None else False
    share = max(1e-4, 8 * torch.finfo(module.precision).eps)
    slack = share * wanted.nan_to_num(0, 0, 0).abs().max() + 1e-6 * prompts[1].abs().max()
    return torch.allclose(got, wanted, rtol=0, atol=float(slack), equal_nan=True)


def _summary(model: Model, prompts: Prompt) -> Tensor:
    output = model.output(*prompts)
    parts = [output.fit.detach().double()]
    # A discrete quantile jumps with the last digit of a parameter.
    if output.distribution and len(prompts[1]) == 1 and not _is_discrete(output.distribution):
        parts += [output.distribution.quantile(level) for level in (0.1, 0.9)]
    return torch.stack(parts)[..., int(model.is_sequence) :]  # nothing uses a sequence's first


def _is_discrete(answer: Any) -> bool:
    with contextlib.suppress(NotImplementedError):
        return isinstance(answer, FromTorch) and bool(answer.inner.support.is_discrete)
    return False
