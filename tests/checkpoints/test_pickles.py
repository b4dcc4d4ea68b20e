"""Any pickle gives its plain data or an `InputError`."""

import io
import pickle
import pickletools
import zipfile
from contextlib import suppress

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from smootherlab import InputError
from smootherlab.checkpoints.foreign.pickles import read_pickle
from smootherlab.checkpoints.foreign.torch_file import read_torch

DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def saved(**options):
    state = {"a.weight": torch.arange(6.0).reshape(2, 3), "a.bias": torch.ones(2)}
    torch.save({"model": state, "train_step": 3}, file := io.BytesIO(), **options)
    return file.getvalue()


with zipfile.ZipFile(io.BytesIO(saved())) as archive:
    PARTS = {name: archive.read(name) for name in archive.namelist()}
INDEX = PARTS["archive/data.pkl"]
STARTS = [place for *_, place in pickletools.genops(INDEX)]
STEPS = [INDEX[start:end] for start, end in zip(STARTS, [*STARTS[1:], None], strict=True)]
OLD = saved(_use_new_zipfile_serialization=False)


def opens_or_is_refused(content):
    with suppress(InputError):
        for tensor in read_torch(io.BytesIO(content), len(content), "w.pt").tensors.values():
            assert tensor.read().shape == tensor.shape


@settings(max_examples=25)
@given(DATA, st.integers(2, 5))
def test_plain_data_reads_as_python_reads_it(value, protocol):
    assert read_pickle(io.BytesIO(pickle.dumps(value, protocol))).value == value


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.integers(0, len(STEPS) - 1),
        st.sampled_from([b"", b"N", b"J\xff\xff\xff\xff", *STEPS]) | st.binary(max_size=3),
        min_size=1,
        max_size=3,
    )
)
def test_an_index_with_any_steps_replaced_opens_or_is_refused(changes):
    index = b"".join(changes.get(place, step) for place, step in enumerate(STEPS))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
        for name, content in (PARTS | {"archive/data.pkl": index}).items():
            changed.writestr(name, content)
    opens_or_is_refused(file.getvalue())


@settings(max_examples=300)
@given(st.integers(0, len(OLD)), st.binary(max_size=9), st.integers(0, 9))
def test_the_old_format_with_any_bytes_replaced_opens_or_is_refused(place, new, dropped):
    opens_or_is_refused(OLD[:place] + new + OLD[place + dropped :])
