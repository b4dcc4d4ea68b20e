"""Take a visitor's checkpoint, ask what its tensors cannot tell, and add it to their picker."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ....checkpoints import discovery, limits
from ....checkpoints.foreign.code_bases import Question
from ....checkpoints.foreign.convert import ConvertedLearner, Unanswered
from ....errors import InputError
from ....serving import OPTIONS
from ... import picker, sidebar, text

FILES = "checkpoint_files"
LABELS = {
    "heads": "Attention heads",
    "activation": "Attention activation",
    "normalize": "Attention divided by n + 1",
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
    added: str | None = None


def show() -> bool:
    """False while an upload is refused or waits for answers."""
    if OPTIONS.read_only:
        st.info("This server takes no uploads. Pick a learner in the sidebar to see what it holds.")
        return True
    st.file_uploader(
        "Drop a checkpoint, a zip of a run, or its files together",
        accept_multiple_files=True,
        max_upload_size=limits.MAX_UPLOAD_BYTES // 2**20,
        key=FILES,
        on_change=_take_files,
        help="A `.safetensors` file from smootherlab, or a run of Garg et al. or Bai et al.: "
        "`state.pt`, `config.yaml` and any `model_<step>.pt`. No file runs code.",
    )
    upload = _upload()
    if not _files(upload.ids):
        return True
    if isinstance(upload.error, Unanswered):
        st.info(
            "The tensors do not tell these settings, and a guess could give a wrong J. "
            "Choose them as the model was trained, or add the run's `config.yaml`."
        )
    elif upload.error is not None:
        text.refusal(upload.error)
    with st.container(horizontal=True):
        for question in upload.questions:
            _ask(question, upload.answers.get(question.setting))
    if upload.added is not None:
        st.success(f"Added to your learner picker on every page: {text.plain(upload.added)}")
    return upload.error is None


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
    joined = discovery.continues([file.name for file in kept], [file.name for file in new])
    ids = [file.file_id for file in (kept + new if joined else new)]
    upload = st.session_state["checkpoint_upload"] = Upload(ids, {f.file_id for f in _files()})
    if ids:
        _open(upload)


def _open(upload: Upload) -> None:
    files = [(file.name, file.getvalue()) for file in _files(upload.ids)]
    settings = {key: value for key, value in upload.answers.items() if value is not None}
    upload.error = upload.added = None
    try:
        learner = discovery.open_uploads(files, settings)
    except InputError as error:
        upload.error = error.with_traceback(None)  # whose frames would keep the weights alive
        upload.questions = upload.questions or getattr(error, "questions", ())
        return
    names = [name for name, _ in files if not name.lower().endswith(discovery.CONFIG_SUFFIXES)]
    source = names[0]
    if isinstance(learner, ConvertedLearner):
        source = learner.origin.file if learner.origin.file in names else source
        if learner.origin.two_sided and "binary" not in upload.answers:
            upload.answers["binary"] = None
            upload.questions += (Question("binary", "", bool, (False, True)),)
    written = ",".join(f"{key}={value}".lower() for key, value in settings.items())
    upload.added = picker.add(
        learner,
        f"{learner.label} ({written})" if written else learner.label,
        f"{source}:{written}" if written else source,
    )
    sidebar.switch_to(upload.added)
