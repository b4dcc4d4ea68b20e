"""A model that is trained further while `explore` serves it."""

from functools import partial

import pytest
import torch
from pages_support import open_page

import smootherlab as sl
from smootherlab.serving import OPTIONS
from smootherlab.ui.explore import _offered
from smootherlab.ui.following import Followed


class Shrunk(torch.nn.Module):
    """Its df is its weight."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, x, y, x_query):
        return self.weight * y.mean(-1, keepdim=True) + 0 * x_query[..., 0]


WAYS = {
    "module": lambda net: net,
    "in evaluation mode": lambda net: net.eval(),
    "loaded": lambda net: sl.load(net.eval(), task="legendre"),
    "rescaled": lambda net: sl.rescaled(net.eval()),
    "method": lambda net: net.forward,
    "closure": lambda net: lambda x, y, x_query: net(x, y, x_query),
    "partial": lambda net: partial(Shrunk.forward, net),
}


@pytest.mark.parametrize("way", WAYS)
def test_new_weights_give_a_new_key_and_equal_weights_the_same(way):
    net = Shrunk()
    followed = Followed(WAYS[way](net))
    before = followed.learner()
    assert followed.learner() is before
    net.weight.data.mul_(0.5)  # which torch's own count of changes misses
    assert followed.learner().key != before.key


def test_a_page_shows_the_weights_of_its_own_run(monkeypatch):
    net = Shrunk().eval()
    monkeypatch.setattr(OPTIONS, "learners", dict([_offered("mine", net, {})]))
    earlier, prompt = OPTIONS.learners["mine"].learner, sl.sample(n=4)
    page = open_page("kernels.py", n=4)
    for weight in (0.5, 0.25):
        net.weight.data.fill_(weight)
        entries = page.run().table("kernels").query("learner == 'mine' and query == label")
        assert entries.weight.sum() == pytest.approx(weight)
    assert sl.degrees_of_freedom(earlier, prompt.x, prompt.y) == pytest.approx(0.5)
