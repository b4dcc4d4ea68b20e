"""The process that screens and runs one ONNX graph. `sandbox.py` starts it and sets its limits.

It is run as a script and imports nothing of this package, so it starts without torch.
A message is a JSON header and raw bytes, so neither side unpickles what the other sent.
"""

import importlib
import json
import os
import signal
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np

METADATA_KEY = "smootherlab"
STANDARD_DOMAINS = ("", "ai.onnx.ml")
MAX_ANSWER_BYTES = 2**27
MOST_PROMOTED_BYTES = 2**26  # of a graph that is run in float64
ORPHAN_SECONDS = 600  # a call ends by itself, in case nobody is left to stop it


class Refused(Exception):
    """Its arguments are a key of `sandbox.REFUSALS`, and a detail."""


def send(pipe: IO[bytes], header: dict[str, Any], blobs: Sequence[bytes] = ()) -> None:
    text = json.dumps(header | {"sizes": [len(blob) for blob in blobs]}).encode()
    for part in (struct.pack("<Q", len(text)), text, *blobs):
        pipe.write(part)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], list[bytes]]:
    def read(size: int) -> bytes:
        if len(content := pipe.read(size)) < size:
            raise EOFError
        return content

    header = json.loads(read(*struct.unpack("<Q", read(8))))
    return header, [read(size) for size in header["sizes"]]


def packed(arrays: Sequence[np.ndarray]) -> tuple[dict[str, Any], list[bytes]]:
    return {"arrays": [(a.dtype.name, a.shape) for a in arrays]}, [a.tobytes() for a in arrays]


def unpacked(header: dict[str, Any], blobs: list[bytes]) -> list[np.ndarray]:
    pairs = zip(header["arrays"], blobs, strict=True)
    return [np.frombuffer(blob, dtype).reshape(shape) for (dtype, shape), blob in pairs]


def screened(content: bytes) -> Any:
    """The model, once it is known to use only its own bytes and the standard operators."""
    import onnx
    import onnx.inliner
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise Refused("damaged", "") from None
    if not (model.graph.output and model.opset_import):
        raise Refused("damaged", "")
    model.DiscardUnknownFields()
    for tensor in _all(model, onnx.TensorProto):
        if tensor.data_location == tensor.EXTERNAL or tensor.external_data:
            raise Refused("external", "")
    # With its functions written out, none can stand in for an operator of the runtime.
    functions = {(function.domain, function.name) for function in model.functions}
    _require_standard(model, functions)
    if functions:
        model = onnx.inliner.inline_local_functions(model)
        _require_standard(model, set())
    return model


def _require_standard(model: Any, functions: set[tuple[str, str]]) -> None:
    import onnx

    for node in _all(model, onnx.NodeProto):
        domain = "" if node.domain == "ai.onnx" else node.domain  # two names of one domain
        standard = domain in STANDARD_DOMAINS and onnx.defs.has(node.op_type, domain)
        if not (standard or (node.domain, node.op_type) in functions):
            raise Refused("custom", f"{node.domain}.{node.op_type}".lstrip("."))


def _all(message: Any, kind: type) -> Iterator[Any]:
    """Every message of this kind at any depth: in subgraphs, functions and attributes too."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is not None:
            value = getattr(message, field.name)
            if not hasattr(value, "DESCRIPTOR"):
                for item in value:
                    yield from _all(item, kind)
            elif message.HasField(field.name):
                yield from _all(value, kind)


def in_float64(model: Any) -> Any:
    """A copy whose differences can take steps so small that they cross no ReLU's kink."""
    import onnx

    single, double, copy = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.ModelProto()
    copy.CopyFrom(model)
    for tensor in _all(copy, onnx.TensorProto):
        if tensor.data_type == single:
            values = onnx.numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for kind in _all(copy, onnx.TypeProto.Tensor):
        kind.elem_type = double if kind.elem_type == single else kind.elem_type
    for attribute in _all(copy, onnx.AttributeProto):
        if attribute.name in ("to", "dtype") and attribute.i == single:
            attribute.i = double
    return copy


def opened(content: bytes, threads: int) -> tuple[Any, dict[str, Any]]:
    """A session, and a description of its graph."""
    import onnxruntime

    model = screened(content)
    metadata = next(
        (entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), ""
    )
    model.ClearField("metadata_props")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_cpu_mem_arena = False  # or it would keep the memory of its largest call
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the format screened
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")

    def session_of(version: Any) -> Any:
        return onnxruntime.InferenceSession(
            version.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )

    session = None
    if len(content) <= MOST_PROMOTED_BYTES:
        with suppress(Exception):  # some operators, such as Erf, have no float64 kernel
            session = session_of(in_float64(model))
    session = session or session_of(model)
    return session, {
        "inputs": [(each.name, each.type, each.shape) for each in session.get_inputs()[:16]],
        "outputs": [each.name for each in session.get_outputs()[:16]],
        "weights": sum(int(np.prod(tensor.dims)) for tensor in model.graph.initializer),
        "nodes": len(model.graph.node),
        "metadata": metadata,
    }


def answer(session: Any, header: dict[str, Any], blobs: list[bytes]) -> list[np.ndarray]:
    inputs = dict(zip(header["inputs"], unpacked(header, blobs), strict=True))
    outputs = session.run(header["outputs"], inputs)
    if not all(isinstance(each, np.ndarray) and each.dtype.kind in "fiub" for each in outputs):
        raise ValueError("its output is not a tensor of numbers")
    if sum(each.nbytes for each in outputs) > MAX_ANSWER_BYTES:
        raise MemoryError
    return list(outputs)


def main(memory: int, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its pipe closes
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that no library prints into the pipe
    importlib.import_module("onnx.inliner")
    importlib.import_module("onnxruntime").disable_telemetry_events()
    if sys.platform == "linux":  # here an allocation can fail before the parent would notice it
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (2 * memory, 2 * memory))
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    send(answers, {"pid": os.getpid()})
    session = None
    while True:
        header, blobs = receive(requests)
        alarm(ORPHAN_SECONDS)
        try:
            if session is None:
                session, description = opened(blobs.pop(), threads)
                reply: tuple[dict[str, Any], list[bytes]] = description, []
            else:
                reply = packed(answer(session, header, blobs))
        except Refused as refusal:
            reply = {"refused": refusal.args}, []
        except Exception as error:
            full = isinstance(error, MemoryError) or "alloc" in str(error).lower()
            reason = "memory" if full else "invalid" if session is None else "failed"
            reply = {"refused": (reason, str(error).rpartition("Status Message: ")[2][:2000])}, []
        alarm(0)
        send(answers, *reply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
