"""Read a pickle as plain data. Nothing that it names is ever imported or called.

`torch.load` is not meant for untrusted files, and its list of allowed classes is shared by
every thread. This reader only records what a pickle asks for, as `Reduction`s.
"""

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any

MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Name:
    """A class or function that the pickle mentions."""

    text: str


@dataclass(eq=False, repr=False)
class Reduction:
    function: Name
    arguments: tuple[Any, ...]
    items: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """Points at data outside the pickle: for torch, a storage."""

    fields: Any


@dataclass(frozen=True, eq=False, repr=False)
class Pickle:
    value: Any
    names: list[str]  # of every class and function that it mentions
    references: list[Reference]


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("INT", "LONG", "BININT", "BININT1", "BININT2", "LONG1", "FLOAT", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINSTRING", "SHORT_BINSTRING"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8", "UNICODE", "STRING"),
}


def read_pickle(stream: IO[bytes]) -> Pickle:
    """The next pickle in the stream. Raises ValueError if it is damaged."""
    reader = _Reader()
    try:
        for count, (operation, argument, _) in enumerate(pickletools.genops(stream)):
            if count > MAX_STEPS:
                raise ValueError("too many objects")
            reader.step(operation.name, argument)
        return Pickle(reader.stack.pop(), list(reader.names), reader.references)
    except (IndexError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("not a pickle") from error


class _Reader:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.names: dict[str, None] = {}
        self.references: list[Reference] = []

    def take(self, count: int | None = None) -> list[Any]:
        """The top `count` values, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError
        taken, self.stack[start:] = self.stack[start:], []
        return taken

    def mention(self, *parts: str) -> None:
        text = ".".join(part[:80] for part in parts)
        self.names[text] = None
        self.stack.append(Name(text))

    def step(self, operation: str, argument: Any) -> None:
        stack = self.stack
        match operation:
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case "MARK":
                self.marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT" | "PUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self.memo[argument])
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "TUPLE" | "FROZENSET":
                stack.append(tuple(self.take()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self.take(int(operation[-1]))))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = self.take(1 if operation == "APPEND" else None)
                if isinstance(stack[-1], list):
                    stack[-1].extend(values)
            case "SETITEM" | "SETITEMS":
                values = self.take(2 if operation == "SETITEM" else None)
                target = stack[-1].items if isinstance(stack[-1], Reduction) else stack[-1]
                for key, value in zip(values[::2], values[1::2], strict=True):
                    if isinstance(key, str):  # hashing a nested key could take for ever
                        target[key] = value
            case "GLOBAL":
                self.mention(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                self.mention(*self.take(2))
            case "REDUCE" | "NEWOBJ":
                function, arguments = self.take(2)
                if not (isinstance(function, Name) and isinstance(arguments, tuple)):
                    raise TypeError
                stack.append(Reduction(function, arguments))
            case "BUILD" | "POP":  # an object's attributes are never needed
                stack.pop()
            case "BINPERSID":
                self.references.append(Reference(stack.pop()))
                stack.append(self.references[-1])
            case _:
                stack.append(argument if operation in _LITERALS else _CONSTANTS[operation])
