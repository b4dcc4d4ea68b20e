"""Find out by trial calls whether a function takes batches, and whether it is causal."""

import copy
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...errors import InputError
from ..tensors import differentiating
from .batches import WITH_QUERIES, Batch, Prompts, Signature
from .functions import Function

ROWS = 32  # of a prompt are enough for these trials
TELLING_ROWS = 8  # on fewer, a fault may not show, so the trials are repeated on more


class NotCausal(InputError):
    """A sequence model reads a row that it must not."""


@dataclass
class Findings:
    """What the full checks of a function found. Later prompts get only a guard."""

    signature: Signature | None = None  # None for a function of one prompt
    rows: int = 0  # of the prompt that showed it
    sound_gradients: bool = False

    def cover(self, y: Tensor) -> bool:
        return self.signature is not None and self.rows >= min(rows_to_tell(y), TELLING_ROWS)


def rows_to_tell(y: Tensor) -> int:
    return len(y) if y.min() < y.max() else 0


def find_signature(
    function: Function, x: Tensor, y: Tensor, x_query: Tensor, batched: bool | None, prefer: bool
) -> Signature | None:
    """None for a function of one prompt. `prefer` takes the batch where both readings run."""
    prompts = _trial_prompts(x, y, x_query)
    with differentiating():
        if function.takes_queries and batched is not False:
            trying = _trying(function)
            try:
                with warnings.catch_warnings(action="ignore"):  # this call may be the wrong one
                    signature, fits = _with_queries(trying, *prompts)
            except InputError as error:
                if batched and not function.takes_sequences:
                    raise
                cause = error.__cause__
                reason = f"{type(cause).__name__}: {str(cause).strip()[:200]}" if cause else error
                function.habits.failure_on_batch = (
                    f"As a batch, {WITH_QUERIES}, it fails too: {str(reason).rstrip('.')}."
                )
            else:
                if not batched and _meant_for_one(function, signature, prompts, fits, prefer):
                    return None
                vars(function.habits).update(vars(trying.habits))
                return signature
        if not function.takes_sequences:
            return None
        if function.takes_queries and _on_one(function, prompts) is not None:
            return None
        try:
            return _on_sequences(function, *prompts)
        except InputError as error:
            if isinstance(error, NotCausal) or not function.takes_queries:
                raise
            function.habits.failure_on_batch = f"Without x_query: {error}"
    return None


def _trial_prompts(x: Tensor, y: Tensor, x_query: Tensor) -> Prompts:
    """A batch whose sizes all differ, so that no mistaken axis broadcasts by chance."""
    x, y = x[:ROWS], y[:ROWS]
    n, d = x.shape
    b, q = [size for size in (3, 4, 5, 6, 7, 8) if size not in (n, n + 1, d)][:2]
    shrink = (1 - 0.05 * torch.arange(b, dtype=x.dtype))[:, None, None]
    rows = torch.randint(n, (b, n), generator=torch.Generator().manual_seed(0))
    rows[0] = torch.arange(n)  # labels are reused, since the model may refuse others
    asked = x_query if len(x_query) >= q else torch.cat([x_query, x_query + 0.1 * x.std(0, False)])
    return shrink * x, y[rows], shrink * asked[torch.arange(q) % len(asked)]


def _trying(function: Function) -> Function:
    """A copy, so that a call with the wrong signature teaches the function nothing."""
    trying = copy.copy(function)
    trying.habits = replace(function.habits)
    return trying


def _with_queries(
    function: Function, x: Tensor, y: Tensor, x_query: Tensor
) -> tuple[Signature, Tensor]:
    answer = Batch(function, Signature(sequence=False)).answer
    fits = answer(x, y, x_query)
    slack = _slack(fits, answer(x, y, x_query), y)
    first = answer(x[:1], y[:1], x_query[:1])
    alone = torch.cat([answer(x[:1], y[:1], x_query[:1, [i]]) for i in (0, -1)], 1)
    together, separate = _agree(alone, first[:, [0, -1]], slack), _agree(first, fits[:1], slack)
    return Signature(False, together, separate), first[0]


def _on_one(function: Function, prompts: Prompts) -> Tensor | None:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return _trying(function).on_prompt(*(part[0] for part in prompts)).fit
    return None


def _meant_for_one(
    function: Function, signature: Signature, prompts: Prompts, fits: Tensor, prefer: bool
) -> bool:
    """For a function that runs on a batch. It may do so by an accident of broadcasting."""
    single = _on_one(function, prompts)
    if single is None:
        return False
    if _agree(single, fits, _slack(fits, fits, prompts[1])):
        return not signature.separate
    if not (signature.separate and signature.together):
        return True
    warnings.warn(
        f"{function.name} runs both with and without a batch axis, and its answers differ. It is "
        f"called {'with' if prefer else 'without'} one. To choose, use smootherlab.load(model, "
        "batched=True) or batched=False.",
        stacklevel=2,
    )
    return not prefer


def _on_sequences(function: Function, x: Tensor, y: Tensor, x_query: Tensor) -> Signature:
    """Change the labels from one place on, and then the later x. No earlier output may move."""
    batch = Batch(function, Signature(sequence=True))
    xs, ys = torch.cat([x, x_query[:, :1]], 1), torch.cat([y, y[:, :1]], 1)
    fits = batch.on_sequences(xs, ys).fit
    slack, length = _slack(fits, batch.on_sequences(xs, ys).fit, y), ys.shape[1]
    places = torch.arange(length)
    cuts = torch.linspace(length - 1, 1, len(ys)).round()[:, None]
    low, high = y.min(), y.max()
    others = torch.where(ys - low < high - ys, high, low) if low < high else 1 - ys
    for seen, inputs, labels in (
        ("its own label or a later one", xs, torch.where(places >= cuts, others, ys)),
        ("a later x", torch.where((places > cuts)[..., None], xs.flip(1) / 2, xs), ys),
    ):
        watched = (places <= cuts) & (places > 0)  # nothing uses the first output
        if not _agree(batch.on_sequences(inputs, labels).fit[watched], fits[watched], slack):
            raise NotCausal(
                f"{function.name} is not causal, so it is not a learner: an output changes with "
                f"{seen}. A model that sees its own label has df = n. Output i of forward(xs, ys) "
                "must read only x up to row i and the labels before row i, so shift the labels "
                "and mask the attention. Or give it the signature forward(x, y, x_query)."
            )
    first = batch.answer(x[:1], y[:1], x_query[:1, :1])
    return Signature(sequence=True, separate=_agree(first[0], fits[:1, -1], slack))


def _slack(fits: Tensor, again: Tensor, y: Tensor) -> float:
    """How far rounding, or the model's own randomness, may move an answer."""
    fits, again = fits.detach().nan_to_num(0, 0, 0), again.detach().nan_to_num(0, 0, 0)
    rounding = 16 * torch.finfo(fits.dtype).eps * float(fits.abs().max())
    spread = float(fits.max() - fits.min()) or float(y.abs().max())
    return 2e-5 * spread + rounding + 4 * float((fits - again).abs().max())


def _agree(some: Tensor, others: Tensor, slack: float) -> bool:
    return torch.allclose(some.double(), others.double(), rtol=0, atol=slack, equal_nan=True)
