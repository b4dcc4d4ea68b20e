"""A learner defined in a Python file. This runs the file, so only the command line may ask."""

import sys
import traceback
import types
import uuid
from pathlib import Path

from ...errors import InputError
from ...settings import require, unknown
from ..base import Learner
from .learner import OutsideLearner


def learner_in(path: Path, attribute: str) -> Learner:
    require(path.is_file(), f"There is no Python file {path}. Check the path.")
    module = _run(path.resolve())
    if not hasattr(module, attribute):
        names = [name for name, value in vars(module).items() if _may_be_learner(name, value)]
        raise unknown(f"name in {path.name}:", attribute, names)
    model = getattr(module, attribute)
    if isinstance(model, Learner):
        return model
    return OutsideLearner(model, path.stem if attribute in ("learner", "model") else attribute)


def _may_be_learner(name: str, value: object) -> bool:
    usable = callable(value) or hasattr(value, "predict")
    return usable and not isinstance(value, type) and not name.startswith("_")


def _run(path: Path) -> types.ModuleType:
    # Two files may share a name. Dataclasses and pickle look a module up by this one.
    module = types.ModuleType(f"user_model_{uuid.uuid4().hex}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as Python does, for the files beside it
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f" at line {frames[-1].lineno}" if frames else ""
        raise InputError(
            f"{path.name} failed{where}, with {type(error).__name__}: {str(error).rstrip('.')}. "
            f"Run it with python to see more."
        ) from error
    return module
