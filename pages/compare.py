"""The classical smoother nearest to a learner, and any learners side by side on one prompt."""

from dataclasses import replace

import streamlit as st

from smootherlab import InputError, work
from smootherlab.diagnostics import basic
from smootherlab.diagnostics.suitability import cautions
from smootherlab.diagnostics.sure import NO_SURE_FOR_BINARY
from smootherlab.formatting import listed
from smootherlab.learners.base import Learner
from smootherlab.learners.classical import tuning
from smootherlab.settings import require
from smootherlab.ui import picker, sidebar, text, url
from smootherlab.ui.service.limits import require_affordable
from smootherlab.ui.show import show
from smootherlab.views import one_prompt
from smootherlab.views.match import MATCH
from smootherlab.views.scores import BANDS, LEAVE_ONE_OUT, SCORES
from smootherlab.views.sensitivity import HIDDEN_DF, LOCALITY, ORDER
from smootherlab.views.setting import Setting
from smootherlab.views.spectrum import EIGENVECTORS, SIDE_BY_SIDE, SPECTRUM
from smootherlab.views.view import View

MAX_OTHERS = 4
RULES = {"df": "to match its df", "gcv": "by GCV", "sure": "by SURE"}
# the URL's value: its button, view and options
DETAILS: dict[str, tuple[str, View, dict[str, object]]] = {
    "fits": ("Fits", BANDS, {}),
    "differences": ("Differences", SIDE_BY_SIDE, {"differences": True}),
    "spectra": ("Spectra", SPECTRUM, {}),
    "eigenvectors": ("Eigenvectors", EIGENVECTORS, {}),
    "locality": ("Locality", LOCALITY, {}),
    "order": ("Row order", ORDER, {}),
    "df": ("Hidden df", HIDDEN_DF, {}),
    "loo": ("Leave-one-out", LEAVE_ONE_OUT, {}),
    "prompts": ("More prompts", MATCH, {"prompts": 4, "implied": False}),
}


def usual_others(setting: Setting) -> list[str]:
    task = setting.task
    first = "logistic" if task.binary else "spline" if task.d == 1 else "ridge"
    return [name for name in (first, "knn") if name != setting.name]


def put_beside(name: str, setting: Setting) -> None:
    """In place of the oldest, if the comparison is full."""
    written = url.get("beside")
    others = usual_others(setting) if written is None else list(filter(None, written.split(";")))
    url.choose(beside=[*(other for other in others if other != name), name][-MAX_OTHERS:])


def tuned(name: str, rule: str, setting: Setting) -> Learner:
    task, prompt = setting.task, setting.prompt
    # The built-in tasks have no offset, but 0/1 labels and a user's prior may.
    offset = not task.free_design or (task.binary and name != "logistic")
    family = f"{name}:intercept=true" if offset and name in ("ridge", "lasso", "logistic") else name
    untuned, settings = tuning.open_settings(family)
    untuned.require_shape(setting.n, task.d)
    try:
        if rule == "df":
            df = work.run(basic.degrees_of_freedom, setting.learner, prompt.x, prompt.y)
            return work.run(tuning.with_df, family, prompt.x, prompt.y, df)
        if rule == "sure":
            require(not task.binary, NO_SURE_FOR_BINARY)
            return work.run(tuning.by_criterion, family, prompt.x, prompt.y, setting.noise)
    except InputError as error:
        st.caption(text.plain(f"{name} is tuned by GCV instead. {error}"))
    return untuned.having(**dict.fromkeys(settings, "gcv"))  # so that SURE can count the tuning


def with_others(setting: Setting) -> Setting:
    """Draw the controls, and add each learner that they name and that can fit the prompt."""
    wide, narrow = st.columns([3, 1])
    with wide:
        others = url.multiselect(
            f"Beside {text.plain(setting.name)}",
            "beside",
            picker.names(),
            usual_others(setting),
            accept_new_options=True,
            max_selections=MAX_OTHERS,
            help="Pick any learners, or type one with its settings, such as `spline:df=6`.",
        )
    with narrow:
        about = "For each classical smoother that you name without settings."
        rule = url.select("Tune the classical ones", "tune", RULES, "df", help=about)
    learners = dict(setting.learners)
    with st.container():
        for name in (name for name in others if name != setting.name):
            try:
                other = (
                    tuned(name, rule, setting) if name in tuning.TUNABLE else picker.learner(name)
                )
                require_affordable(other, setting.n, setting.task.d, picker.code(name))
                one_prompt.jacobians(replace(setting, learners={name: other}, given=setting.prompt))
                learners[name] = other
            except InputError as error:
                text.left_out(name, error)
        fixed = [k for k in [*learners][1:] if k in tuning.TUNABLE and not learners[k].traits.tunes]
        if fixed and rule == "sure":
            st.caption(
                f"{listed(fixed)}: the setting was chosen on these labels and is held fixed, so "
                "every estimate of error is too small. Tune by GCV to have that cost counted."
            )
    return replace(setting, learners=learners)


text.introduce(
    "Which classical estimator is it?",
    "Each classical family is tuned until its smoother matrix S is as near to J as it can be.",
)
setting = sidebar.setting()
basic.require_in_sample(setting.learner)
with text.section():
    trained = setting.learner.traits.trained_n is not None
    nearest = show(MATCH, setting.at(prompts=1, implied=trained)).learner[0]
    if nearest != setting.learner.label:
        label = f"Put {text.plain(nearest)} side by side"
        st.button(label, on_click=put_beside, args=(nearest, setting))

st.header("Side by side", anchor=False)
setting = with_others(setting)
with text.section():
    show(SIDE_BY_SIDE, setting, name="kernels", wide=len(setting.with_reference) > 1)
    remarks = show(SCORES, setting, wide=True).attrs["remarks"]
    in_sidebar = cautions(setting.learner, setting.prompt.x, setting.prompt.y)
    new = [note for note in remarks if not (note.kind == "training" and note in in_sidebar)]
    st.caption("\n".join(f"- {text.plain(note)}" for note in new))
st.header("More diagnostics", anchor=False)
detail = url.tabs("Diagnostic", "detail", {key: DETAILS[key][0] for key in DETAILS}, "fits")
with text.section():
    _, view, options = DETAILS[detail]
    wide = view not in (BANDS, LEAVE_ONE_OUT, HIDDEN_DF, MATCH)
    show(view, setting.at(**options), name=detail, wide=wide)
