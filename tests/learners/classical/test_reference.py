"""The classical smoothers against answers from R, scikit-learn and mpmath.

Each file in data/smoothers names its source and its data set.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import smootherlab as sl

CASES = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted((Path(__file__).parents[2] / "data" / "smoothers").glob("*.json"))
}
CAUSES = {
    "gp_duplicates_no_noise": "repeated x.*noise > 0",
    "logistic_separation": "separated.*penalty > 0",
    "missing_values": "missing",
    "polynomial_too_few_distinct_x": "degree 3 needs 4 distinct x values, but there are 3",
    "spline_df_above_distinct_x": "df = 8 is more than the 5 distinct x",
}


@pytest.mark.parametrize("name", [name for name in CASES if name not in CAUSES])
def test_answers(name):
    case = CASES[name]
    learner = sl.load(case["learner"], **case["params"])
    x, y = np.array(case["x"]), np.array(case["y"])
    fitted, leverage = sl.predict(learner, x, y), np.diag(sl.jacobian(learner, x, y))
    refits = [
        sl.predict(learner, np.delete(x, i, 0), np.delete(y, i), x[[i]])[0] for i in range(len(y))
    ]
    answers = {
        "prediction": sl.predict(learner, x, y, case["x_query"]),
        "fitted": fitted,
        "leverage": leverage,
        "df": sl.degrees_of_freedom(learner, x, y),
        "loo": refits,
        "loo_shortcut": y - (y - fitted) / (1 - leverage),
    }
    for field in answers.keys() & case.keys():
        limit = case["tolerance"] * np.abs(case[field]).max()
        np.testing.assert_allclose(answers[field], case[field], rtol=0, atol=limit, err_msg=field)


@pytest.mark.parametrize("name", CAUSES)
def test_refusals_name_the_cause(name):
    case = CASES[name]
    learner = sl.load(case["learner"], **case["params"])
    for function in (sl.predict, sl.jacobian):
        with pytest.raises(sl.InputError, match=CAUSES[name]):
            function(learner, case["x"], case["y"], case["x_query"])
