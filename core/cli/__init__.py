"""The `smootherlab` command.

A subcommand is a module here with `configure(parser)` and `run(arguments)`. It imports
torch inside `run`, so that `--help` and `list` answer at once.
"""

import argparse
import errno
import importlib
import io
import sys
from collections.abc import Sequence

from ..errors import InputError
from .terminal import plain_warnings

COMMANDS = {  # command: module
    "serve": "serve",
    "list": "listing",
    "inspect": "inspect",
    "train": "train",
    "sweep": "sweep",
    "reproduce": "reproduce",
    "export": "export",
}
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    words = list(argv)
    if not words or words[0] not in (*COMMANDS, "-h", "--help"):
        words.insert(0, "serve")
    parser = argparse.ArgumentParser(
        prog="smootherlab",
        description="What kind of statistician is a transformer? With no command, serve.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, home in COMMANDS.items():
        module = importlib.import_module(f".{home}", __name__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected on Windows, it cannot hold σ. And a file's name need not be valid UTF-8.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        with plain_warnings():
            status = arguments.run(arguments) or 0
            sys.stdout.flush()  # or a full disk would fail after this function, with a traceback
            return status
    except InputError as error:
        print(f"smootherlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nsmootherlab: stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.stdout = None
        return 0
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        sys.stdout = None
        target = error.filename or "the output"
        print(
            f"smootherlab: Cannot write {target}: {error.strerror}. Choose another place.",
            file=sys.stderr,
        )
        return 2
