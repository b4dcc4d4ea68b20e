import copy

import numpy as np
import pytest
import torch
from mechanism_support import LAYOUTS, random_network

import smootherlab as sl
from smootherlab.learners.network import NetworkLearner
from smootherlab.mechanism import sampling
from smootherlab.mechanism.ablation import risks_without
from smootherlab.tasks import task_from

PROMPT = sl.sample("linear:d=2", n=6)
X, Y, QUERIES = PROMPT.x, PROMPT.y, sl.sample("linear:d=2", n=3, seed=1).x


def rewritten(model, change):
    network = copy.deepcopy(model.network)
    change(network)
    return NetworkLearner(network, "rewritten")


def first_attention(model, x, y, query, head):
    """One head of layer 1, from tokens written out by hand."""
    network, layout = model.network, model.architecture.layout
    if layout == "interleaved":
        rows = [[row, [label, 0]] for row, label in zip(x, y, strict=True)]
        tokens = [token for pair in rows for token in pair] + [query]
    else:
        flag = [] if layout == "joint" else [1]
        tokens = [[*row, label, *flag] for row, label in zip(x, y, strict=True)]
        tokens.append([*query, 0] + [0] * len(flag))
    h = network.embed(torch.tensor(np.array(tokens)))
    if layout == "interleaved":
        h = h + network.positions[: len(h)]
    keys = {"prefix": lambda: torch.cat([h[:-1], network.start[None]]), "encoder": lambda: h[:-1]}
    block, own = network.blocks[0], slice(4 * head, 4 * head + 4)
    key = block.key(block.attention_norm(keys.get(layout, lambda: h)()))[:, own]
    weights = (key @ block.query(block.attention_norm(h[-1]))[own] / 2).softmax(0).numpy()
    n = len(y)
    return weights[: 2 * n].reshape(n, 2).sum(1) if layout == "interleaved" else weights[:n]


@pytest.mark.parametrize("n", [1, 6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_attention_reaches_the_right_rows_in_every_layout(layout, n):
    model = random_network(layout)
    found = sl.attention(model, X[:n], Y[:n], QUERIES)
    assert found.table[["layer", "head"]].to_numpy().tolist() == [[1, 1], [1, 2], [2, 1], [2, 2]]
    expected = np.array(
        [
            [first_attention(model, X[:n], Y[:n], query, head) for query in QUERIES]
            for head in (0, 1)
        ]
    )
    np.testing.assert_allclose(found.weights[:2], expected, atol=1e-12)
    np.testing.assert_allclose(found.table.on_rows[:2], expected.sum(2).mean(1))


def test_correlation_is_with_that_querys_row_of_j():
    model = random_network()
    found, jacobian = sl.attention(model, X, Y, QUERIES), sl.jacobian(model, X, Y, QUERIES)
    expected = [
        [np.corrcoef(head[i], jacobian[i])[0, 1] for i in range(3)] for head in found.weights
    ]
    np.testing.assert_allclose(found.correlation, expected)
    np.testing.assert_allclose(found.table.correlation, np.mean(expected, 1))


def test_a_constructions_attention_is_its_residuals_not_its_influence():
    found = sl.attention("constructed-ridge:steps=1,penalty=0.1", X, Y, QUERIES)
    assert found.table.layer.tolist() == [1, 1, 1, 2, 2]
    expected = np.maximum([-Y, Y, np.ones(6)], 0) / 7
    np.testing.assert_allclose(found.weights[:3, 0], expected, atol=1e-12)
    assert np.isnan(found.correlation[2]).all()  # the penalty's head attends to all alike


def test_many_queries_are_answered_in_parts():
    model, queries = random_network("joint"), sl.sample("linear:d=2", n=130).x
    many, last = (sl.attention(model, X, Y, at).weights for at in (queries, queries[-1]))
    np.testing.assert_allclose(many[:, -1:], last)
    np.testing.assert_allclose(
        sl.predict(sl.without_heads(model, []), X, Y, queries), sl.predict(model, X, Y, queries)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_head_switched_off_is_a_head_with_no_values(layout):
    def erase(network):
        network.blocks[0].value.weight[4:] = network.blocks[1].value.weight[:4] = 0

    model = random_network(layout)
    erased = rewritten(model, erase)
    at_once = sl.without_heads(model, [(1, 2), (2, 1)])
    in_turn = sl.without_heads(sl.without_heads(model, [(2, 1)]), torch.tensor([[1, 2]]))
    for learner in (at_once, in_turn):
        for diagnostic in (sl.predict, sl.jacobian):
            ours, theirs = (diagnostic(m, X, Y, QUERIES) for m in (learner, erased))
            np.testing.assert_allclose(ours, theirs, atol=1e-10)
    assert not np.allclose(sl.predict(at_once, X, Y), sl.predict(model, X, Y))
    assert not sl.attention(at_once, X, Y).weights[[1, 2]].any()
    assert at_once.key != sl.without_heads(model, [(1, 1)]).key


def test_a_construction_without_one_layer_takes_one_step_fewer():
    three, two = (sl.load("constructed-ridge", steps=steps, rate=0.3) for steps in (3, 2))
    heads = [(2, 1), (2, 2), (2, 3)]
    np.testing.assert_allclose(
        sl.jacobian(sl.without_heads(three, heads), X, Y), sl.jacobian(two, X, Y), atol=1e-12
    )
    table = risks_without(three, [heads, []], task_from("linear:d=2"), 6, None, 0)
    assert table.cost[0] > 2 * table.cost_se[0] and table.cost[1] == 0


def test_without_its_read_out_the_risk_is_that_of_predicting_zero():
    model, task = sl.load("constructed-ridge", steps=1), task_from("linear")
    row = risks_without(model, [[(2, 1), (2, 2)]], task, 32, None, 0, prompts=400).iloc[0]
    assert row.risk == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_ranking_equals_erasing_each_head_in_turn(layout):
    model = random_network(layout, task="linear:d=2")
    table = sl.rank_heads(model, n=6, prompts=12, seed=3)
    scored = sampling.draw_held_out(task_from("linear:d=2"), 3, 12, 6, 8)

    def losses(learner):
        prompts = zip(scored.x, scored.y, scored.x_query, scored.prompts.f[:, 6:], strict=True)
        return np.array([np.mean((sl.predict(learner, *p[:3]) - p[3]) ** 2) for p in prompts])

    assert len(table) == 4
    assert table.cost.is_monotonic_decreasing
    for layer, head, cost, error in table[["layer", "head", "cost", "cost_se"]].itertuples(False):
        erased = rewritten(model, lambda network: None)
        erased.network.blocks[layer - 1].value.weight[4 * head - 4 : 4 * head] = 0
        rise = losses(erased) - losses(model)
        np.testing.assert_allclose([cost, error], [rise.mean(), rise.std(ddof=1) / 12**0.5])


@pytest.mark.slow
def test_the_smoother_is_ranked_and_probed_on_several_columns():
    setting = {"task": "linear:d=2", "n": 8, "layers": [1], "prompts": 20}
    assert (sl.rank_heads("smoother", **setting).cost != 0).all()
    direction = sl.probe("smoother", noise=(0.05, 1), **setting).direction(1)
    plain = sl.predict("smoother", X, Y)
    np.testing.assert_allclose(sl.predict(sl.without_heads("smoother", []), X, Y), plain, atol=1e-4)
    assert not np.allclose(sl.predict(sl.pushed("smoother", 1, direction), X, Y), plain, atol=1e-4)


def test_the_ranking_finds_the_read_out_and_not_an_idle_head():
    table = sl.rank_heads("constructed-ridge:steps=4", n=32)
    assert table.layer[:2].tolist() == [5, 5]
    idle = table.query("layer == 1 and head == 3")  # it shrinks w, which is still 0
    assert idle.cost.item() == idle.cost_se.item() == 0
    assert set(sl.rank_heads("constructed-ridge:steps=4", n=8, layers=[2]).layer) == {2}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pushing_every_token_is_a_change_of_bias(layout):
    model, direction = random_network(layout), np.linspace(-1, 1, 8)
    shifted = rewritten(model, lambda net: net.blocks[0].mlp_out.bias.add_(torch.tensor(direction)))
    queries = sl.pushed(model, 1, direction)
    both = sl.pushed(queries, 1, direction.tolist(), tokens="context")
    np.testing.assert_allclose(sl.jacobian(both, X, Y), sl.jacobian(shifted, X, Y), atol=1e-10)
    # After the last layer nobody reads the context.
    late = sl.pushed(model, 2, direction, tokens="context")
    np.testing.assert_allclose(sl.predict(late, X, Y), sl.predict(model, X, Y))
    alone = [sl.predict(queries, X, Y, query)[0] for query in QUERIES]
    np.testing.assert_allclose(sl.predict(queries, X, Y, QUERIES), alone)
    assert queries.key != sl.pushed(model, 1, 2 * direction).key


def test_changed_models_go_through_the_other_diagnostics():
    model = random_network(task="linear:d=2")
    for learner in (sl.without_heads(model, [(1, 1)]), sl.pushed(model, 0, np.arange(8))):
        assert sl.describe(learner) == sl.describe(model)
        assert sl.df_curve(learner, X, Y)[-1] == pytest.approx(sl.degrees_of_freedom(learner, X, Y))
        np.testing.assert_allclose(sl.jacobian(sl.rescaled(learner), X, Y).sum(1), 1)
        assert len(sl.sure_study(learner, problems=1, draws=2, n=5)) == 2
        assert len(sl.readouts(learner, n=5, prompts=20).table) == 4


@pytest.mark.parametrize(
    "instrument",
    [
        sl.readouts,
        sl.probe,
        sl.rank_heads,
        lambda learner: sl.attention(learner, X, Y),
        lambda learner: sl.without_heads(learner, [(1, 1)]),
        lambda learner: sl.pushed(learner, 1, [1.0]),
    ],
)
def test_learners_without_layers_are_told_why(instrument):
    with pytest.raises(sl.InputError, match="no layers or heads"):
        instrument("bayes")
    with pytest.raises(sl.InputError, match="wraps the transformer prefix"):
        instrument(sl.rescaled(random_network()))


@pytest.mark.parametrize(
    ("heads", "cause"),
    [
        ([(0, 1)], "at least 1"),
        ([(3, 1)], "layer of prefix must be at most 2"),
        ([(1, 3)], "head of layer 1 must be at most 2"),
        ([(1, 1.5)], "whole number"),
        *[(heads, "pairs") for heads in ((1, 2), "L1H2", ["12"], [(1, 2, 3)], None)],
    ],
)
def test_bad_heads(heads, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.without_heads(random_network(), heads)


def test_bad_pushes():
    model = random_network()
    for call, cause in [
        (lambda: sl.pushed(model, 3, np.ones(8)), "at most 2"),
        (lambda: sl.pushed(model, 1, np.ones(7)), "8 coordinates"),
        (lambda: sl.pushed(model, 1, np.ones((2, 8))), "one vector"),
        (lambda: sl.pushed(model, 1, np.full(8, np.nan)), "NaN"),
        (lambda: sl.pushed(model, 1, np.ones(8), tokens="all"), "'queries' or 'context'"),
        (lambda: sl.predict(sl.pushed("constructed-ridge", 1, [1]), X, Y), "direction has 1"),
    ]:
        with pytest.raises(sl.InputError, match=cause):
            call()
