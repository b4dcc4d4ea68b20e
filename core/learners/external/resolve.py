"""Find out once, on a small prompt, how a user's model is called and whether it is causal."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...settings import require
from ..tensors import differentiating, module_copy
from .declared import Declared, attribute
from .estimators import Refitted, is_estimator
from .model import Form, Model, Prompt, Signature
from .outputs import CannotFit, Output
from .probes import probe_batch

PROBE_ROWS = 32


def unresolved(source: Any, name: str, declared: Declared) -> tuple[Model, list[str]]:
    """What is known without calling it, and notes on how it was prepared."""
    require(
        not isinstance(source, type), f"{name} is a class. Pass an instance of it, as in {name}()."
    )
    if is_estimator(source) and not _takes(source, 3):
        refitted = Refitted(source, name)
        notes = ["Its random_state was fixed at 0, on a copy."] if refitted.seeded else []
        declared = replace(declared, binary=declared.binary or refitted.is_classifier)
        return Model(refitted, name, declared, _own_jacobian(source), is_estimator=True), notes
    require(
        _takes(source, 3) or _takes(source, 2),
        f"{name} is not a learner. Pass a name such as 'depth-8', a path, a function or nn.Module "
        "that takes (x, y, x_query) or (xs, ys), or an estimator with fit and predict.",
    )
    model, notes = Model(source, name, declared, _own_jacobian(source)), []
    if not isinstance(source, nn.Module):
        return model, notes
    floats = [v for v in (*source.parameters(), *source.buffers()) if v.is_floating_point()]
    dtype, device = (floats[0].dtype, floats[0].device) if floats else (model.dtype, model.device)
    require(
        not any(map(nn.parameter.is_lazy, floats)),
        f"{name} has lazy layers with no weights yet. Call it once on your data, or load its "
        "weights, and pass it again.",
    )
    weights = sum(weight.numel() for weight in source.parameters())
    model = replace(model, dtype=dtype, device=device, weights=weights)
    # Not every module can be copied. The checks then find its dropout or its rounding.
    with suppress(Exception), torch.inference_mode(False):
        if dtype.itemsize < 4 and declared.difference_step is None:
            single = module_copy(source).float().eval()
            model = replace(model, function=single, dtype=torch.float32)
            notes = ["Half precision would hide its slopes, so a copy in float32 is used."]
        elif any(part.training for part in source.modules()):
            # Shared weights follow further training, as the module itself would.
            model = replace(model, function=module_copy(source, shares_weights=True).eval())
            notes = ["It was in training mode, so a copy in evaluation mode is used."]
    return replace(model, own_jacobian=_own_jacobian(model.function)), notes


def _own_jacobian(source: Any) -> Callable[..., Any] | None:
    return method if callable(method := attribute(source, "jacobian")) else None


def resolve(model: Model, prompt: Prompt) -> tuple[Model, Prompt, Output, int]:
    """The model as it is called, the probe, its output there, and the calls that this took.

    `prompt` has several queries. All its rows are used only if a few of them are refused.
    """
    calls = 0

    def counting(*arguments: Any) -> Any:
        nonlocal calls
        calls += 1
        return model.function(*arguments)

    ways, n = _ways(model), len(prompt[1])
    # A call with the wrong signature may warn.
    with differentiating(), warnings.catch_warnings(action="ignore"):
        for rows in sorted({min(n, PROBE_ROWS), n}):
            x, y, x_query = probe_batch(*prompt, rows)
            try:
                found, output = _choose(replace(model, function=counting), ways, (x, y, x_query))
                if "array" in ways[found.signature] and found.form == "tensor":
                    found, output = _in_its_own_form(found, output, (x, y, x_query))
                break
            except CannotFit:
                if rows == n:
                    raise
    return replace(found, function=model.function), (x[0], y[0], x_query[0]), output, calls


def _ways(model: Model) -> dict[Signature, Sequence[Form]]:
    """The signatures that it may have, each with the forms in which it may take its arguments."""
    function, batched = model.function, model.declared.batched
    frame: list[Form] = ["frame"] if model.columns else []
    if isinstance(function, Refitted):
        if model.columns and model.columns.has_codes:
            return {Signature.SINGLE: frame}
        frame_first = function.is_scikit_learn
        return {Signature.SINGLE: [*frame, "array"] if frame_first else ["array", *frame]}
    arrays = False if isinstance(function, nn.Module) else model.declared.arrays
    forms: list[Form] = ["tensor", "array"] if arrays is None else ["array" if arrays else "tensor"]
    ways: dict[Signature, Sequence[Form]] = {}
    if _takes(function, 3) and batched is not False:
        ways[Signature.BATCH] = forms
    if _takes(function, 3) and not batched:
        ways[Signature.SINGLE] = [*forms, *frame]
    return ways | ({Signature.SEQUENCE: forms} if _takes(function, 2) else {})


def _choose(
    model: Model, ways: dict[Signature, Sequence[Form]], probe: Prompt
) -> tuple[Model, Output]:
    running: list[tuple[Model, Output]] = []
    errors: list[CannotFit] = []
    for signature, forms in ways.items():
        if not (running and signature is Signature.SEQUENCE):
            try:
                running.append(_first_to_run(replace(model, signature=signature), forms, probe))
            except CannotFit as error:
                errors.append(error)
    if not running and Signature.BATCH in ways:
        with suppress(CannotFit):
            turned = replace(model, signature=Signature.BATCH, rows_first=True)
            running.append(_first_to_run(turned, ways[Signature.BATCH], probe))
    if not running:
        raise _refusal(model, errors, probe[0].shape[2]) from errors[0].__cause__
    if running[0][0].is_sequence:
        return _as_sequence(*running[0], probe)
    if len(running) == 1:
        return _with_sharing(*running[0], probe), running[0][1]
    # A function of one prompt may run on a batch, by an accident of broadcasting.
    (batch, as_batch), (single, as_single) = running
    with suppress(CannotFit):
        batch = _with_sharing(batch, as_batch, probe)
    if batch.shares_prompts and _agree(as_single.fit, as_batch.fit[:1], probe[1]):
        return batch, as_batch
    require(
        not (batch.shares_prompts and batch.shares_queries),
        f"{model.name} runs both with and without a batch axis, and its answers differ. Say which "
        "is meant, with smootherlab.load(model, batched=True) or batched=False.",
    )
    return _with_sharing(single, as_single, probe), as_single


def _in_its_own_form(model: Model, output: Output, probe: Prompt) -> tuple[Model, Output]:
    """A function may take both tensors and arrays, whose std, var and sort mean other things."""
    try:
        of_arrays, answer = _first_to_run(model, ["array"], probe)
    except CannotFit:
        return model, output
    try:
        model.output(*(part.clone().requires_grad_() for part in _as_taken(model, probe)))
    except CannotFit:  # it hands them to NumPy, which refuses a tensor that has a gradient
        return of_arrays, answer
    require(
        _agree(output.fit, answer.fit, probe[1], _drift(model, output, probe)),
        f"{model.name} runs on both NumPy arrays and torch tensors, and its answers differ: "
        "torch's std and var, for one, divide by n − 1. Say which it was written for, with "
        "smootherlab.load(model, arrays=True) or arrays=False.",
    )
    return model, output


def _as_sequence(model: Model, output: Output, probe: Prompt) -> tuple[Model, Output]:
    """A sequence model runs with its first two axes swapped too, but its prompts then mix."""
    found = _with_sharing(model, output, probe)
    if not found.shares_prompts:
        with suppress(CannotFit):
            turned, answer = _first_to_run(replace(model, rows_first=True), [model.form], probe)
            if (turned := _with_sharing(turned, answer, probe)).shares_prompts:
                found, output = turned, answer
    require(
        found.shares_prompts,
        f"{model.name} is not causal, so it is not a learner: an output changes with the other "
        "sequences in its batch, whichever axis is taken for the batch. Take xs as (b, n, d), give "
        "torch's layers batch_first=True, and take no mean or other statistic over the batch. If "
        "only its rounding changes, load it with dtype='float64'.",
    )
    require_causal(found, probe)
    return found, output


def _first_to_run(model: Model, forms: Sequence[Form], probe: Prompt) -> tuple[Model, Output]:
    errors = []
    for form in forms:
        candidate = replace(model, form=form)
        try:
            output = candidate.output(*_as_taken(candidate, probe))
            if not output.fit.isfinite().any():
                raise CannotFit(f"{model.name} gave NaN or infinity on this prompt.")
            return replace(candidate, precision=output.fit.dtype), output
        except CannotFit as error:
            errors.append(error)
    # These two kinds of error say only that it takes another form.
    raise min(errors, key=lambda error: isinstance(error.__cause__, TypeError | AttributeError))


def _as_taken(model: Model, probe: Prompt) -> Prompt:
    x, y, x_query = probe
    if model.signature is Signature.SINGLE:
        return x[:1], y[:1], x_query[:1]
    return x, y, x_query[:, :1] if model.is_sequence else x_query


def _refusal(model: Model, errors: list[CannotFit], d: int) -> CannotFit:
    """A call that ran, and returned the wrong thing, says more than one that raised."""
    if returned := [error for error in errors if error.__cause__ is None]:
        return CannotFit(str(returned[-1]))
    if model.is_estimator:
        return CannotFit(f"{errors[0]} Check its settings, and that this prompt suits it.")
    precision = str(model.dtype).removeprefix("torch.")
    return CannotFit(
        f"{model.name} runs in none of the ways in which a model is called. If it takes y as "
        "(b, n, 1), let it add that axis itself: y = y[..., None]. If it needs other than "
        f"d = {d} and {precision}, or fewer rows, say so: smootherlab.load(model, dimension=5, "
        "dtype='float32', max_n=40).\n" + "\n".join(map(str, errors))
    )


def _with_sharing(model: Model, output: Output, probe: Prompt) -> Model:
    """Queries, and prompts, share a call only where each gets the answer that it gets alone."""
    x, y, x_query = _as_taken(model, probe)
    fits = output.fit[:, -x_query.shape[1] :].detach()

    def same(some: Tensor, others: Tensor) -> bool:
        return _agree(some, others, y) or _agree(some, others, y, _drift(model, output, probe))

    try:
        # Both ends, since a mask along the wrong axis leaves one of them alone.
        prompts = [model.answer(x[[i]], y[[i]], x_query[[i]]) for i in (0, -1) if len(y) > 1]
        ends = [] if model.is_sequence else [0, -1]
        alone = [model.answer(x[-1:], y[-1:], x_query[-1:, [i]]) for i in ends]
    except CannotFit as error:
        raise CannotFit(
            f"{error} It must also answer one prompt with one query. A bare squeeze() drops "
            "those axes: name the axis, as in squeeze(-1)."
        ) from error.__cause__
    return replace(
        model,
        shares_queries=bool(ends) and same(torch.cat(alone, 1), (prompts or [fits])[-1][:, ends]),
        shares_prompts=bool(prompts) and same(torch.cat(prompts), fits[[0, -1]]),
    )


def require_causal(model: Model, probe: Prompt) -> None:
    """Change the labels from one place on, and then the later x. No earlier output may move."""
    x, y, x_query = probe
    xs, ys = torch.cat([x, x_query[:, :1]], 1), torch.cat([y, y[:, :1]], 1)
    places = torch.arange(ys.shape[1])
    cuts = torch.linspace(ys.shape[1] - 1, 1, len(ys)).round()[:, None]
    low, high = y.min(), y.max()
    others = torch.where(ys - low < high - ys, high, low) if low < high else 1 - ys
    watched = (places <= cuts) & (places > 0)  # nothing uses the first output
    fits, again = (model.call(xs, ys).fit.detach()[watched] for _ in range(2))
    for seen, inputs, labels in (
        ("its own label or a later one", xs, torch.where(places >= cuts, others, ys)),
        ("a later x", torch.where((places > cuts)[..., None], xs.flip(1) / 2, xs), ys),
    ):
        if not _agree(model.call(inputs, labels).fit[watched], fits, y, _largest(fits - again)):
            raise InputError(
                f"{model.name} is not causal, so it is not a learner: an output changes with "
                f"{seen}. A model that sees its own label has df = n. Output i of forward(xs, ys) "
                "must read only x up to row i and the labels before row i, so shift the labels "
                "and mask the attention. Or give it the signature forward(x, y, x_query)."
            )


def _drift(model: Model, output: Output, probe: Prompt) -> float:
    """How far the same call moves its output."""
    return _largest(model.output(*_as_taken(model, probe)).fit - output.fit)


def _agree(some: Tensor, others: Tensor, y: Tensor, drift: float = 0.0) -> bool:
    """Up to rounding, and to the `drift` that the model's own randomness gives."""
    size = _largest(others)
    spread = min(size, float(y.max() - y.min()) or size)
    slack = 5e-5 * spread + 16 * torch.finfo(others.dtype).eps * size + 4 * drift
    return torch.allclose(some.double(), others.double(), rtol=0, atol=slack, equal_nan=True)


def _largest(values: Tensor) -> float:
    return float(values.detach().nan_to_num(0, 0, 0).abs().max())


def _takes(source: Any, count: int) -> bool:
    """Whether it can be called with this many arguments."""
    source = getattr(source, "_orig_mod", source)  # what torch.compile wrapped
    function = source.forward if isinstance(source, nn.Module) else source
    if not callable(function) or getattr(function, "__func__", None) is nn.Module.forward:
        return False
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True
