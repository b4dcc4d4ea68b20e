"""An object named as `file.py::name`. This runs the file, so never pass text from a browser."""

import sys
import traceback
import types
import uuid
from pathlib import Path
from typing import Any

from .errors import InputError
from .settings import require, unknown

_MODULES: dict[tuple[Path, bytes], types.ModuleType] = {}  # a model and its prior share a file


def defined_in(path: Path, attribute: str) -> Any:
    require(path.is_file(), f"There is no Python file {path}. Check the path.")
    version = path.resolve(), path.read_bytes()
    if version not in _MODULES:
        _MODULES[version] = _run(*version)
    module = _MODULES[version]
    if not hasattr(module, attribute):
        names = [name for name, value in vars(module).items() if _worth_suggesting(name, value)]
        raise unknown(f"name in {path.name}:", attribute, names)
    return getattr(module, attribute)


def _worth_suggesting(name: str, value: object) -> bool:
    usable = callable(value) or hasattr(value, "predict") or hasattr(value, "draw")
    return usable and not isinstance(value, type) and not name.startswith("_")


def _run(path: Path, source: bytes) -> types.ModuleType:
    # Two files may share a name. Dataclasses and pickle look a module up by this one.
    module = types.ModuleType(f"user_model_{uuid.uuid4().hex}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as Python does, for the files beside it
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f" at line {frames[-1].lineno}" if frames else ""
        raise InputError(
            f"{path.name} failed{where}, with {type(error).__name__}: {str(error).rstrip('.')}. "
            f"Run it with python to see more."
        ) from error
    return module
