"""A user's module as an ONNX graph, and the comparison of the two."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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

EVERY_LENGTH_TO, LONGEST, GROWTH = 128, 1024, 1.25  # the contexts on which the two are compared
SIZES_ADVICE = (
    "An export follows one path through the code, so put no if on a size or a value. Take sizes "
    "from x.shape, never through len(), int() or math: log n is torch.ones_like(y).sum(1).log()."
)


@dataclass(frozen=True)
class Exported:
    model: Any  # an onnx.ModelProto
    levels: Sequence[float] | None = None  # if it returns plain quantiles
    stored: StoredDistribution | None = None
    bounds: Sequence[int] = ()  # sizes beyond which the module's code takes another path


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
            graph, bounds = _traced(_Plain(model, stored).eval(), example, names, outputs)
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
    return Exported(graph, levels, stored, bounds)


def _traced(
    module: nn.Module, example: tuple[Tensor, ...], inputs: list[str], outputs: list[str]
) -> tuple[Any, list[int]]:
    """The graph, with a free batch and length, and the bounds on sizes that the exporter met."""
    import onnx

    run: Any = partial(torch.onnx.export, module, example, input_names=inputs, output_names=outputs)
    if any(isinstance(part, nn.RNNBase) for part in module.modules()):
        # torch's newer exporter fixes the length of a recurrent layer, so the older one is used.
        axes = {name: {0: "b", 1: "q" if name == "x_query" else "n"} for name in inputs}
        run(file := io.BytesIO(), dynamo=False, dynamic_axes=axes)
        return onnx.ModelProto.FromString(file.getvalue()), []
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    program = run(dynamic_shapes=(tuple(free for _ in inputs),), verbose=False)
    ranges = program.exported_program.range_constraints.values()
    return program.model_proto, [int(each.upper) for each in ranges if each.upper < 10**6]


class _Plain(nn.Module):
    """The model with the batch axis first, and tensors as its only outputs."""

    def __init__(self, model: Model, stored: StoredDistribution | None) -> None:
        super().__init__()
        function: Any = model.function
        self.model = function if model.device.type == "cpu" else module_copy(function).cpu()
        self.stored, self.batch_axis = stored, int(model.rows_first)

    def forward(self, *prompt: Tensor) -> Any:
        output = unwrapped(self.model(*(part.transpose(0, self.batch_axis) for part in prompt)))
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


def longest_alike(learner: OutsideLearner, reopened: GraphLearner, bounds: Sequence[int]) -> int:
    """The longest context up to which the file answers as the module does; 0 if there is none."""
    module, graph, traits = learner.resolved().model, reopened.resolved().model, learner.traits
    (example, d), top = learner.resolved().probe[0].shape, reopened.traits.max_n or LONGEST

    def alike(n: int, b: int = 1, q: int = 32) -> bool:
        x, y, _ = made_up(traits, n, d)
        q = 1 if module.is_sequence else q
        queries = next_places(x, 2) if traits.forecasts else x[spread_over(n, q)]
        labels = torch.stack([y.roll(i) for i in range(b)])
        prompts = x.repeat(b, 1, 1), labels, queries.repeat(b, q, 1)[:, :q]
        same = _alike(module, graph, prompts)
        return n <= example if same is None else same  # a file has no least length

    edges = {bound + step for bound in bounds for step in (-1, 0, 1)} - {0}
    sizes = {1, 2, 3, 100} | {size for size in edges if size <= LONGEST}
    if not all(alike(example, b=size, q=2) and alike(example, q=size) for size in sizes):
        return 0
    lengths, good = [*range(1, EVERY_LENGTH_TO + 1)], 0
    while lengths[-1] < top:
        lengths.append(int(lengths[-1] * GROWTH))
    for bad in track(sorted({min(length, top) for length in (*lengths, *edges)})):
        if not alike(bad):
            while bad - good > 1 and not reopened.graph.stopped:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if alike(middle) else (good, middle)
            break
        good = bad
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
