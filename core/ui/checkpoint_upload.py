"""Take a visitor's checkpoint, ask what its tensors cannot tell, and add it to their picker."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ..checkpoints import discovery, limits
from ..checkpoints.foreign.code_bases import Question
from ..checkpoints.foreign.convert import ConvertedLearner, Unanswered
from ..errors import InputError
from ..formatting import listed
from ..serving import OPTIONS
from . import picker, sidebar, text
from .service import run_here

FILES = "checkpoint_files"
LABELS = {
    "heads": "Attention heads",
    "activation": "Attention activation",
    "normalize": "Attention divided by n + 1",
    "norms": "Layer norms",
    "mlp": "MLPs",
    "run": "Run",
    "binary": "Classifier of 0/1 labels",
}


@dataclass
class Upload:
    """The newest model in the uploader, which may still list older ones."""

    ids: list[str] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    questions: tuple[Question, ...] = ()
    answers: dict[str, Any] = field(default_factory=dict)
    error: InputError | None = None
    added: str | None = None  # its name in the picker
    takes_more_files: bool = True  # false for our own files and for ONNX
    earlier: list[str] = field(default_factory=list)  # files of a run that these may belong to


def show() -> bool:
    """False while an upload is refused or waits for answers."""
    if OPTIONS.read_only:
        st.info("This server takes no uploads. Pick a learner in the sidebar to see what it holds.")
        return True
    st.file_uploader(
        "Drop a checkpoint, an ONNX file, or a run as a zip or as files",
        accept_multiple_files=True,
        max_upload_size=limits.MAX_UPLOAD_BYTES // 2**20,
        key=FILES,
        on_change=_take_files,
        help="Any architecture as `.onnx`, which `sl.save(module, 'model.onnx')` writes; a "
        "`.safetensors` file from smootherlab; or a run of Garg et al. or Bai et al.: `state.pt`, "
        "`config.yaml` and any `model_<step>.pt`. No file runs code.",
    )
    upload = _upload()
    if not _files(upload.ids):
        return True
    lone_config = all(_is_config(file.name) for file in _files(upload.ids))
    if upload.earlier and lone_config:
        st.info("Is this the config of another run? Then drop that run's weights too.")
    elif isinstance(upload.error, Unanswered):
        st.info(
            "The files do not tell these settings, and a guess could give a wrong J. Choose them "
            "below. If the run's `config.yaml` is lacking, it may tell."
        )
    elif upload.error is not None:
        text.refusal(upload.error)
    if upload.error is not None and _files(upload.earlier):
        names = text.plain(listed(file.name for file in _files(upload.earlier)))
        st.button(f"No, it goes with the earlier {names}", on_click=_join_earlier)
    with st.container(horizontal=True):
        for question in upload.questions:
            _ask(question, upload.answers.get(question.setting))
    return upload.error is None


def added() -> str | None:
    """The newest upload's name in the picker."""
    return _upload().added


def _ask(question: Question, answer: Any) -> None:
    key = f"checkpoint_{question.setting}"

    def answered() -> None:
        _upload().answers[question.setting] = st.session_state[key]
        _open(_upload())

    st.session_state[key] = answer
    st.selectbox(
        LABELS[question.setting],
        question.choices,
        index=None,
        format_func=lambda choice: ("no", "yes")[choice] if question.kind is bool else str(choice),
        key=key,
        on_change=answered,
    )


def _upload() -> Upload:
    upload: Upload = st.session_state.setdefault("checkpoint_upload", Upload())
    return upload


def _files(ids: list[str] | None = None) -> list[UploadedFile]:
    files = [file for file in st.session_state.get(FILES) or [] if isinstance(file, UploadedFile)]
    return [file for file in files if ids is None or file.file_id in ids]


def _take_files() -> None:
    before = _upload()
    kept = _files(before.ids)
    new = [file for file in _files() if file.file_id not in before.seen]
    if not new and len(kept) == len(before.ids):
        return
    earlier = _completed_by(new, before) if new else kept
    upload = Upload([file.file_id for file in new], {file.file_id for file in _files()})
    complete = before.error is None and any(_is_config(file.name) for file in kept)
    if complete and not all(discovery.is_snapshot(file.name) for file in new):
        upload.earlier = [file.file_id for file in earlier]  # joined only if the visitor says so
    elif earlier:
        upload.ids = [file.file_id for file in earlier + new]
        upload.added = before.added if new else None  # the same model, which takes its own place
    st.session_state["checkpoint_upload"] = upload
    if upload.ids:
        _open(upload)


def _join_earlier() -> None:
    """As a second model, so that the first stays as it was."""
    upload = _upload()
    upload.ids, upload.earlier, upload.questions = [*upload.earlier, *upload.ids], [], ()
    _open(upload)


def _completed_by(new: list[UploadedFile], before: Upload) -> list[UploadedFile]:
    """The earlier files that may be of one run with the new ones."""
    kept = _files(before.ids) if before.takes_more_files else []
    configs = [file for file in new if _is_config(file.name)]
    if configs == new:
        return [file for file in kept if not _is_config(file.name)]
    if configs and not isinstance(before.error, Unanswered):
        return []
    return [] if _parts_of_run(kept) & _parts_of_run(new) else kept


def _parts_of_run(files: list[UploadedFile]) -> set[str]:
    """A run has one of each: its configs and snapshots by name, and its model by any name."""
    names = (file.name for file in files)
    return {name if _is_config(name) or discovery.is_snapshot(name) else "model" for name in names}


def _is_config(name: str) -> bool:
    return name.lower().endswith(discovery.CONFIG_SUFFIXES)


def _open(upload: Upload) -> None:
    files = [(file.name, file.getvalue()) for file in _files(upload.ids)]
    settings = {key: value for key, value in upload.answers.items() if value is not None}
    upload.error = None
    try:
        learner = run_here(lambda: discovery.open_uploads(files, settings))
    except InputError as error:
        upload.error = error.with_traceback(None)  # whose frames would keep the weights alive
        asked = getattr(error, "questions", ())
        upload.questions += tuple(
            question for question in asked if question not in upload.questions
        )
        return
    names = [name for name, _ in files if not _is_config(name)]
    source, upload.takes_more_files = names[0], isinstance(learner, ConvertedLearner)
    if isinstance(learner, ConvertedLearner):
        source = learner.origin.file if learner.origin.file in names else source
        if learner.origin.two_sided and "binary" not in upload.answers:
            upload.answers["binary"] = None
            upload.questions += (Question("binary", "", bool, (False, True)),)
    written = ",".join(
        f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in settings.items()
    )
    upload.added = picker.add(
        learner,
        f"{learner.label} ({written})" if written else learner.label,
        f"{source}:{written}" if written else source,
        replaces=upload.added,
    )
    sidebar.switch_to(upload.added)
