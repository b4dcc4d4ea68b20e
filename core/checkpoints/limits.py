"""The most that a checkpoint may ask for. Each limit is checked before the memory is taken."""

from ..settings import require

MAX_FILE_BYTES = 2 * 2**30  # one file of weights, unpacked
MAX_GRAPH_BYTES = 2**29  # an ONNX file
MAX_UPLOAD_BYTES = 2**30  # all the files of one upload
MAX_UNPACKED_BYTES = 8 * 2**30  # the weights in one zip
MAX_INDEX_BYTES = 32 * 2**20  # a header, or the pickle that lists the tensors
MAX_CONFIG_BYTES = 2**18
MAX_NUMBERS = 250_000_000  # in one tensor, and in one model
MAX_DEPTH = 256
MAX_ENTRIES = 20_000  # files in a zip

# Weights hardly compress, and a model holds few copies of any one tensor.
MAX_GROWTH, SMALL_BYTES = 20, 128 * 2**20


def size(count: int) -> str:
    for unit, name in ((2**30, "GB"), (2**20, "MB")):
        if count >= unit:
            return f"{count / unit:.4g} {name}"
    return f"{count / 2**10:.4g} kB"


def require_size(
    what: str,
    count: int,
    limit: int,
    remedy: str = "Keep only the weights and the run's config.yaml.",
) -> None:
    taken = size(count) if size(count) != size(limit) else f"{count:,} bytes"
    require(count <= limit, f"{what} takes {taken}, over the limit of {size(limit)}. {remedy}")


def require_graph_size(name: str, count: int) -> None:
    remedy = "Pass the module itself in Python, or to smootherlab.explore."
    require_size(name, count, MAX_GRAPH_BYTES, remedy)


def require_modest_growth(name: str, unpacked: int, stored: int) -> None:
    limit = min(max(SMALL_BYTES, MAX_GROWTH * stored), MAX_UNPACKED_BYTES)
    require_size(f"{name} holds {size(stored)} but, unpacked,", unpacked, limit)


def require_depth(name: str, depth: int) -> None:
    require(depth <= MAX_DEPTH, f"{name} has {depth} layers, over {MAX_DEPTH}.")


def require_numbers(name: str, count: int) -> None:
    require(
        count <= MAX_NUMBERS,
        f"{name} declares tensors of {count:,} numbers, over the limit of {MAX_NUMBERS:,}. "
        "If the model is really that large, pass it as a function in Python.",
    )
