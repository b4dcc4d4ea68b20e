"""The process that screens and runs one ONNX graph. `sandbox.py` starts it and sets its limits.

It is run as a script and imports nothing of this package, so it starts without torch.
A message is a JSON header and raw bytes, so neither side unpickles what the other sent.
"""

import importlib
import json
import os
import queue
import signal
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np

METADATA_KEY = "smootherlab"
FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
STANDARD_DOMAINS = ("", "ai.onnx.ml")
MAX_ANSWER_BYTES = 2**27
MOST_PROMOTED_BYTES = 2**26  # of a graph that is run in float64
IDLE_SECONDS = 60.0  # after which the process ends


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
    for tensor in every(model, onnx.TensorProto):
        if tensor.data_location == tensor.EXTERNAL or tensor.external_data:
            raise Refused("external", "")
    # With its functions written out, none can stand in for an operator of the runtime.
    functions = {(function.domain, function.name) for function in model.functions}
    _require_standard(model, functions)
    if functions:
        # The inliner skips a function whose versions differ from the model's, as jax2onnx's do.
        for opset in every(model, onnx.OperatorSetIdProto):
            opset.version = opset.version if opset.domain in (*STANDARD_DOMAINS, "ai.onnx") else 1
        model = onnx.inliner.inline_local_functions(model, convert_version=True)
        _require_standard(model, set())
    return model


def _require_standard(model: Any, functions: set[tuple[str, str]]) -> None:
    import onnx

    for node in every(model, onnx.NodeProto):
        domain = "" if node.domain == "ai.onnx" else node.domain  # two names of one domain
        standard = domain in STANDARD_DOMAINS and onnx.defs.has(node.op_type, domain)
        if not (standard or (node.domain, node.op_type) in functions):
            raise Refused("custom", f"{node.domain}.{node.op_type}".lstrip("."))


def every(message: Any, kind: type | tuple[type, ...]) -> Iterator[Any]:
    """Every message of this kind at any depth: in subgraphs, functions and attributes too."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is not None:
            value = getattr(message, field.name)
            if not hasattr(value, "DESCRIPTOR"):
                for item in value:
                    yield from every(item, kind)
            elif message.HasField(field.name):
                yield from every(value, kind)


def in_precision(model: Any, double: bool) -> Any:
    """A copy in float64, or in float32."""
    import onnx

    old, new = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)[:: 1 if double else -1]
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for tensor in every(copy, onnx.TensorProto):
        if tensor.data_type == old:
            values = onnx.numpy_helper.to_array(tensor).astype("f8" if double else "f4")
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for kind in every(copy, onnx.TypeProto.Tensor):
        kind.elem_type = new if kind.elem_type == old else kind.elem_type
    for attribute in every(copy, onnx.AttributeProto):
        if attribute.name in ("to", "dtype") and attribute.i == old:
            attribute.i = new
    return copy


class Session:
    """In float64 if possible, where differences can take steps that cross no ReLU's kink.

    Some operators have no float64 kernel. Erf says so when it is opened, and GRU when it runs.
    """

    def __init__(self, content: bytes, threads: int) -> None:
        model = screened(content)
        metadata = next((e.value for e in model.metadata_props if e.key == METADATA_KEY), "")
        model.ClearField("metadata_props")
        self._threads, self._session, self._fallback = threads, None, model
        small = len(content) <= MOST_PROMOTED_BYTES
        with suppress(Exception):
            self._session = self._open(in_precision(model, double=True) if small else model)
        if self._session is None:
            self._session, self._fallback = self._open(in_precision(model, double=False)), None
        self.description = {
            "inputs": [
                (each.name, each.type, each.shape) for each in self._session.get_inputs()[:16]
            ],
            "outputs": [each.name for each in self._session.get_outputs()[:256]],
            "weights": sum(int(np.prod(tensor.dims)) for tensor in model.graph.initializer),
            "nodes": len(model.graph.node),
            "metadata": metadata,
        }

    def _open(self, model: Any) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 4
        options.enable_cpu_mem_arena = False  # or it would keep the memory of its largest call
        options.add_session_config_entry("session.load_model_format", "ONNX")  # the format screened
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def answer(self, header: dict[str, Any], blobs: list[bytes]) -> list[np.ndarray]:
        inputs = dict(zip(header["inputs"], unpacked(header, blobs), strict=True))
        try:
            outputs = _run(self._session, header["outputs"], inputs)
        except Exception:
            if self._fallback is None:
                raise
            single = self._open(in_precision(self._fallback, double=False))
            outputs, self._session = _run(single, header["outputs"], inputs), single
        self._fallback = None  # it has answered, so its precision is settled
        if not all(isinstance(each, np.ndarray) and each.dtype.kind in "fiub" for each in outputs):
            raise ValueError("its output is not a tensor of numbers")
        if sum(each.nbytes for each in outputs) > MAX_ANSWER_BYTES:
            raise MemoryError
        return list(outputs)


def _run(session: Any, outputs: list[str], inputs: dict[str, np.ndarray]) -> Any:
    types = {each.name: FLOATS[each.type] for each in session.get_inputs()}
    return session.run(outputs, {name: v.astype(types[name]) for name, v in inputs.items()})


def _listen(requests: "queue.Queue[tuple[dict[str, Any], list[bytes]]]") -> None:
    """The process ends with its pipe, even in the middle of a call."""
    with suppress(EOFError, OSError):
        while True:
            requests.put(receive(sys.stdin.buffer))
    os._exit(0)


def _end_after(seconds: float) -> None:
    """Of CPU. The parent stops a call sooner, unless the parent itself was killed."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def main(memory: int, threads: int, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    answers, session = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # so that no library prints into the pipe
    importlib.import_module("onnx.inliner")
    importlib.import_module("onnxruntime").disable_telemetry_events()
    if sys.platform == "linux":  # here an allocation can fail before the parent would notice it
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (2 * memory, 2 * memory))
    requests: queue.Queue[tuple[dict[str, Any], list[bytes]]] = queue.Queue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    send(answers, {"pid": os.getpid()})
    while True:
        header, blobs = requests.get(timeout=IDLE_SECONDS)
        _end_after(seconds + 5)
        try:
            if session is None:
                session = Session(blobs.pop(), threads)
                reply: tuple[dict[str, Any], list[bytes]] = session.description, []
            else:
                reply = packed(session.answer(header, blobs))
        except Refused as refusal:
            reply = {"refused": refusal.args}, []
        except Exception as error:
            full = isinstance(error, MemoryError) or "alloc" in str(error).lower()
            reason = "memory" if full else "invalid" if session is None else "failed"
            reply = {"refused": (reason, str(error).rpartition("Status Message: ")[2][:2000])}, []
        send(answers, *reply)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
    finally:
        os._exit(0)  # a normal exit would wait for the thread that holds stdin
