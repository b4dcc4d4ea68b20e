"""Refuse a file that is over a limit from its size or its index, before it is read into memory."""

from . import container, limits, onnx_file
from .archives import Entry
from .foreign import torch_file


def require_within_limits(entry: Entry) -> None:
    with entry.open() as stream:
        start = stream.read(9)
        stream.seek(0)
        if onnx_file.is_onnx(start, entry.name) and not container.is_safetensors(start):
            limits.require_graph_size(entry.name, entry.size)
            return
        limits.require_size(entry.name, entry.size, limits.MAX_FILE_BYTES)
        if entry.size > limits.MAX_NUMBERS:  # a smaller file is cheap to read whole
            reader = container if container.is_safetensors(start) else torch_file
            limits.require_numbers(entry.name, reader.declared_numbers(stream, entry.name))
