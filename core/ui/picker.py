"""The learners that a visitor can choose: their own, the server's, and the catalog's."""

import streamlit as st

from .. import catalog, loading
from ..learners.base import Learner
from ..learners.encoded import Indicators
from ..learners.rescaled import Rescaled
from ..serving import OPTIONS, Offered
from ..settings import parse_spec, require
from ..tasks import Task
from ..tasks.bank import Bank
from ..tasks.user_prior import UserPrior
from . import text

MAX_OWN = 8  # of a visitor's learners kept in memory; the oldest goes first


def add(learner: Learner, name: str, source: str | None = None, replaces: str | None = None) -> str:
    """Offer a learner on every page, to this visitor alone. Returns its name in the picker.

    `replaces` names an earlier form of the same model, which leaves the picker.
    """
    own = _own()
    for known, offered in own.items():
        if offered.learner.key == learner.key:
            return known
    own = {known: offered for known, offered in own.items() if known != replaces}
    listed = catalog.unused_name(name.replace(";", ","), [*own, *OPTIONS.learners])
    own[listed] = Offered(learner, source or name)
    if len(own) > MAX_OWN:
        del own[oldest := next(iter(own))]
        st.toast(
            f"A visit keeps {MAX_OWN} models, so the oldest, {text.plain(oldest)}, was removed. "
            "Add it again to use it.",
            duration="infinite",
        )
    st.session_state["own_learners"] = own
    return listed


def names() -> list[str]:
    return list(dict.fromkeys([*_offered(), *catalog.names()]))


def learner(name: str) -> Learner:
    """A name from `names`, or a catalog name with settings. It never opens a path."""
    offered = _offered().get(name)
    if offered is not None:
        return offered.learner
    require(
        parse_spec(name)[0] in catalog.names(),
        f"There is no learner {name!r} here. Pick one from the list. "
        "An uploaded or trained model lasts for one visit, so add it again.",
    )
    return loading.load_name(name)


def code(name: str) -> str:
    """Python that gets this learner."""
    source = _offered()[name].source if name in _offered() else name
    if name in _offered() and _offered()[name].in_memory:
        return f"sl.load({source})"
    return _in_file(source) or f"sl.load({source!r})"


def code_of(model: Learner) -> str:
    """Python that gets a learner of the picker or of the catalog, rescaled or not."""
    for name, offered in _offered().items():
        if offered.learner.key == model.key:
            return code(name)
    if isinstance(model, Rescaled):
        return f"sl.rescaled({code_of(model.inner)})"
    if isinstance(model, Indicators):  # which the table's own columns bring back
        return code_of(model.inner)
    for name, offered in _offered().items():  # a table's columns have changed its key
        if offered.learner.label == model.label and model.label not in catalog.names():
            return code(name)
    return f"sl.load({model.label!r})"


def task_code(task: Task) -> str:
    """Python that gets this task."""
    if isinstance(task, UserPrior):
        function = _in_file(task.source or "") or task.title
        settings = {"noise": task.to_recipe()["noise"]} | task.settings
        return f"sl.prior({function}, {', '.join(f'{k}={v!r}' for k, v in settings.items())})"
    for name, offered in _offered().items():
        if isinstance(task, Bank) and offered.learner.traits.task == task:
            return f"sl.describe({code(name)}).task"
    return repr(str(task))


def _in_file(source: str) -> str | None:
    file, _, attribute = source.rpartition("::")
    return (
        f"__import__('runpy').run_path({file!r})[{attribute!r}]" if file.endswith(".py") else None
    )


def _own() -> dict[str, Offered]:
    own: dict[str, Offered] = st.session_state.get("own_learners", {})
    return own


def _offered() -> dict[str, Offered]:
    return _own() | OPTIONS.learners
