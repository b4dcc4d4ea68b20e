"""The sidebar's learners, and the rows on which all of them are fitted."""

import math
from contextlib import suppress

import streamlit as st

from ...diagnostics.prompts import task_of
from ...errors import InputError
from ...learners.encoded import encoded
from ...learners.rescaled import for_real_data
from ...loading import as_learner
from ...serving import OPTIONS
from ...settings import require
from ...tables import Dataset
from ...views.rows import table_rows
from ...views.setting import Setting
from ...views.your_data.fitted import has_two_classes, row_limit
from .. import picker, text, url

MAX_LEARNERS = 5
LEVELS = (50, 80, 90, 95, 99)
# No default depends on the units of x.
SPLINE, LOCAL_LINEAR = "spline:df=gcv", "local-linear:bandwidth=gcv"
RIDGE = "ridge:penalty=gcv,intercept=true,standardise=true"
LOGISTIC = "logistic:intercept=true,standardise=true"
RIVALS = {  # by whether x has several columns or levels, and whether y is 0/1
    (False, False): (SPLINE, LOCAL_LINEAR),
    (True, False): ("ols", RIDGE),
    (False, True): (LOGISTIC, SPLINE),
    (True, True): (LOGISTIC,),
}
_LEAD = "The learner whose intervals are drawn, and whose weights are shown for a row."


def choose(table: Dataset) -> Setting:
    """The lead comes first. A learner that cannot take the table says why; the others go on."""
    x, y = table.frames()
    rows = table_rows(x, y)
    binary = has_two_classes(rows.y)
    with st.sidebar:
        names = _learner_names(len(rows.x_names) > 1 or any(rows.levels), binary)
        lead = url.select("In detail", "lead", names, names[0], help=_LEAD) if names else ""
        has_band = not (binary and len(table.x_names) > 1)
        level = url.select_slider("Interval, %", "level", LEVELS, 90) if has_band else 90
        noise = None if binary else _noise()
    require(names, "Choose at least one learner, in the sidebar.")
    learners = {}
    for name in dict.fromkeys([lead, *names]):
        try:
            learner = encoded(for_real_data(as_learner(picker.learner(name), x)), rows.encoding)
            learner.require_shape(1, len(rows.x_names))
            learners[name] = learner
        except InputError as error:
            text.left_out(name, error)
    require(learners, "No chosen learner can fit this table. Choose another, in the sidebar.")
    setting = Setting(learners, task_of(next(iter(learners.values()))), len(y), None, given=rows)
    most = row_limit(setting)
    limit = most if most < len(y) else None
    return setting.at(level=level / 100, sigma=noise, max_rows=limit, effort=0.1)


def _learner_names(several: bool, binary: bool) -> list[str]:
    usual = ["smoother", *RIVALS[several, binary]]
    offered = [name for rivals in RIVALS.values() for name in rivals]
    picked = url.get("learner") or next(iter(OPTIONS.learners), None)
    return url.multiselect(
        "Learners",
        "learners",
        list(dict.fromkeys(["smoother", *offered, *picker.names()])),
        [*usual, *([picked] if picked else [])],
        accept_new_options=True,
        max_selections=MAX_LEARNERS,
        help="Pick some, or type one with settings, such as `spline:df=6`.",
        then=lambda new: url.choose(
            learners=new, lead=url.get("lead") if url.get("lead") in new else None
        ),
    )


def _noise() -> float | None:
    written = url.text_input(
        "Noise σ, in the units of y",
        "sigma",
        placeholder="estimated",
        help="For SURE, and for the intervals of a learner that has none of its own.",
    )
    if not written.strip():
        return None
    with suppress(ValueError):
        if 0 <= (level := float(written)) < math.inf:
            return level
    raise InputError(f"The noise must be a number such as 0.5, not {written!r}. Or leave it empty.")
