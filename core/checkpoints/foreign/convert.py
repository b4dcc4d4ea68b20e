"""From another code base's weights, and its config or the user's answers, to a learner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...errors import InputError
from ...learners.base import Learner
from ...learners.network import NetworkLearner, frozen
from ...models.transformer import Transformer
from ...settings import checked, require, unknown
from .. import limits
from ..native import precision_for
from .code_bases import CodeBase, Question, recognise
from .config import Config, Training, training_of
from .torch_file import TorchFile


class Unanswered(InputError):
    """The weights cannot run until these questions are answered."""

    def __init__(self, message: str, questions: Sequence[Question] = ()) -> None:
        super().__init__(message)
        self.questions = tuple(questions)


@dataclass(frozen=True)
class Origin:
    """Where a converted model came from."""

    family: str
    file: str
    step: int | None
    notes: tuple[str, ...]
    two_sided: bool  # whether it may also be opened for the other kind of label
    snapshots: Mapping[int, Learner]  # by their steps


class ConvertedLearner(NetworkLearner):
    def __init__(self, network: Transformer, name: str, training: Training, origin: Origin) -> None:
        super().__init__(network, name, training.task, training.trained_n, None, origin.snapshots)
        self.origin = origin

    @cached_property
    def key(self) -> str:
        snapshots = [snapshot.key for snapshot in self.origin.snapshots.values()]
        return f"{super().key} {self.origin.step} {snapshots}"


def convert(
    weights: TorchFile,
    file: str,
    file_size: int,
    name: str,
    config: Config | None,
    settings: Mapping[str, Any],
    dtype: torch.dtype | None,
    snapshots: Mapping[int, Learner],
) -> ConvertedLearner:
    family, stored = recognise(weights.tensors, file)
    numbers = sum(math.prod(shape) for shape in family.shapes.values())
    limits.require_modest_growth(file, 4 * numbers, file_size)  # views can repeat one number
    known = [question.setting for question in family.questions]
    for setting in settings.keys() - {*known, "binary"}:
        raise unknown(f"setting of {family.title}:", setting, [*known, "binary", "step", "dtype"])
    binary = checked(settings.get("binary"), bool | None, "binary")
    if config is None:
        note = "Without the run's config.yaml, its task and its trained length are unknown."
        training = Training(binary=bool(binary), notes=(note,), two_sided=True)
    else:
        _require_match(config, family, file)
        training = training_of(config, family.sizes["n_dims"], weights.step, binary)
    architecture = family.architecture(
        **_answers(family, config, settings, file),
        link="logistic" if training.binary else "identity",
    )
    tensors: dict[str, Tensor] = {key: tensor.read() for key, tensor in stored.items()}
    absent = {"_norm.": architecture.norm == "none", ".mlp_": architecture.hidden == 0}
    ours = {
        key: tensor.contiguous()
        for key, tensor in family.converted(tensors).items()
        if not any(off and part in key for part, off in absent.items())
    }
    network = frozen(Transformer, architecture, ours, precision_for(tensors, dtype, file), file)
    origin = Origin(family.title, file, weights.step, training.notes, training.two_sided, snapshots)
    return ConvertedLearner(network, name, training, origin)


def _require_match(config: Config, family: CodeBase, file: str) -> None:
    for key, found in {"family": family.name, **family.sizes}.items():
        written = config.get(f"model.{key}", type(found), found)
        require(
            written == found,
            f"{config.name} says {key} is {written}, but in {file} it is {found}, so they come "
            "from different runs. Use the config.yaml from the same folder as the weights.",
        )


def _answers(
    family: CodeBase, config: Config | None, settings: Mapping[str, Any], file: str
) -> dict[str, Any]:
    answers = {}
    for question in family.questions:
        setting, key = question.setting, question.config_key
        given = checked(settings.get(setting), question.kind | None, setting)
        written = None if config is None else config.get(key, question.kind)
        require(
            None in (given, written) or given == written,
            f"You gave {setting}={given}, but the run's config has {key}: {written}. "
            f"Leave {setting} out, or correct the config.",
        )
        usual = question.default if config and question.config_key else question.shown
        answers[setting] = next((v for v in (given, written) if v is not None), usual)
    missing = [question for question in family.questions if answers[question.setting] is None]
    if missing:
        wanted = " and ".join(
            f"{q.setting} ({', '.join(str(c).lower() for c in q.choices)})" for q in missing
        )
        helps = config is None and any(question.config_key for question in missing)
        cause = "Its norms were never trained, so they may be switched off. " * (
            missing[-1].setting == "mlp"
        )
        example = ",".join(f"{question.setting}=…" for question in missing)
        raise Unanswered(
            f"{file} holds {family.title} {cause}Its tensors do not tell its {wanted}, and a "
            "wrong guess would give a wrong J. "
            + ("Add the run's config.yaml, or give" if helps else "Give")
            + " the answer, as in "
            f"load(path, {example.replace(',', ', ')}) or {file}:{example} on the command line.",
            missing,
        )
    return answers
