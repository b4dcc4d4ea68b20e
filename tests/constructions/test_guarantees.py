"""Each guarantee as its study measures it."""

from functools import cache

import numpy as np
import pytest
from views_support import ask

pytestmark = pytest.mark.slow

PROMPTS = {"risk": 16, "steps": 8, "lasso": 6, "heads": 4, "validation": 48, "gate": 500}


@cache
def study(name):
    table, figure, *_ = ask("guarantee", study=name, prompts=PROMPTS.get(name))
    assert list(table.columns[[0, 3, 4]]) == ["series", "standard_error", "theory"]
    assert set(table.series) <= {trace.name for trace in figure.data}
    return table


def series(name):
    return dict(list(study(name).groupby("series")))


def test_the_classical_risks_carry_over():
    table = study("risk")
    np.testing.assert_allclose(table.excess_risk, table.classical, rtol=0.1)
    assert (table.excess_risk / table.theory).between(0.4, 2).all()


def test_the_promised_steps_reach_epsilon():
    assert (study("steps").worst < study("steps").theory).all()


def test_the_lasso_converges_far_faster_than_the_generic_bound():
    for rows in series("lasso").values():
        assert (rows.gap < rows.theory).all()
        assert rows.gap.iloc[-1] < 1e-5 * rows.theory.iloc[-1]


def test_error_falls_with_heads_and_stays_under_its_bound():
    assert (study("heads").worst_share_of_bound < 1).all()
    for rows in series("heads").values():
        assert (np.diff(rows.error.iloc[1:]) < 0).all()
        assert (rows.worst_probability_error[rows.heads >= 32] < 0.01).all()


def test_error_compounds_only_without_convexity_and_at_a_high_rate():
    last = {name: rows.iloc[-1] for name, rows in series("compounding").items()}
    convex = last["logistic, rate 1.5"]
    assert convex.worst < convex.theory < last["network, rate 1.5"].worst
    assert last["network, rate 0.3"].worst < 0.02


def test_validation_nears_the_bayes_mixture():
    table = study("validation")
    assert (table.excess_risk < table.theory).all()
    assert table.excess_risk.iloc[-1] < table.excess_risk.iloc[0] / 20
    assert table.held_out.tolist() == [round((n**2 * np.log(2)) ** (1 / 3)) for n in table.n]


def test_the_gate_is_exact_from_16_rows_but_fooled_by_tiny_labels():
    gates = series("gate")
    assert (gates["labels 0/1"].exact_share == 1).all()
    assert (gates["labels N(0, 1)"].query("n >= 16").exact_share == 1).all()
    assert gates["labels N(0, 0.01²)"].gate.iloc[-1] > 0.99
