"""The first paper's instrument on the second one's claim: which algorithm did training find?"""

from collections.abc import Iterator
from typing import Any

from ..diagnostics.api import evaluate
from ..diagnostics.selection import bayes_penalty
from ..diagnostics.spectral_filter import PROMPTS
from ..formatting import number, plus_minus, share
from ..loading import load_name
from ..reports.blocks import Block
from ..statistics import ratio_and_error
from .claim import SEED, Answer, Claim, Count, ask

RIDGES = ("encoder-noise-low", "encoder-noise-high", "encoder-regression")
NOISELESS = "encoder-noiseless"


def _filter(name: str, count: Count) -> Answer:
    return ask("filter", name, prompts=count(4 * PROMPTS))


def _families(answer: Answer) -> dict[str, dict[str, Any]]:
    """The one that the verdict names comes first."""
    return {family["family"]: family for family in answer.data.attrs["families"]}


def _setting_of(answer: Answer, family: str, name: str) -> float:
    return float(getattr(load_name(_families(answer)[family]["learner"]), name))


def _left(answer: Answer, *families: str) -> str:
    return "; ".join(f"{k} {share(_families(answer)[k]['unexplained'])}" for k in families)


def _bayes_penalty(answer: Answer) -> float:
    setting = answer.setting
    return float(bayes_penalty(setting.task, setting.n, setting.prompt.noise))


def linear_attention(count: Count) -> Iterator[Claim | Block]:
    """Linear attention."""
    one, two, four = (_filter(f"linear-attention-{depth}", count) for depth in (1, 2, 4))
    best = 1 / (1 + (one.setting.task.d + 1) / one.setting.n + _bayes_penalty(one))
    steps, rate = (_setting_of(one, "gradient-descent", name) for name in ("steps", "rate"))
    yield Claim(
        "One trained layer of linear attention is the best single gradient step",
        f"It is {one.data.attrs['answer']}. Theory: 1/(1 + (d + 1)/n + dσ²/n) = {number(best)}",
        "one step, within 3% of that rate, with under 1% unexplained",
        [
            steps == 1,
            abs(rate / best - 1) < 0.03,
            _families(one)["gradient-descent"]["unexplained"] < 0.01,
        ],
    )
    yield Claim(
        "Two layers find a better filter than two gradient steps",
        f"It is {two.data.attrs['answer']}. The others leave: "
        + _left(two, "gradient-descent", "newton", "ridge"),
        "a polynomial filter is named",
        [next(iter(_families(two))) == "polynomial filter"],
    )
    setting = four.setting
    risks = (
        evaluate(rule, task=setting.task, n=setting.n, prompts=count(4000), seed=SEED).risk
        for rule in (setting.learner, setting.reference)
    )
    ratio, penalty = ratio_and_error(*risks), _setting_of(four, "ridge", "penalty")
    yield Claim(
        "Four layers are the Bayes ridge",
        f"Risk ÷ Bayes risk {plus_minus(*ratio)}. The nearest ridge has penalty {number(penalty)}, "
        f"and Bayes {number(_bayes_penalty(four))}. Unexplained: {_left(four, 'ridge')}",
        "risk within 5%, and penalty within 20%",
        [ratio.value < 1.05, abs(penalty / _bayes_penalty(four) - 1) < 0.2],
    )
    for answer in (one, two, four):
        yield from (f"{answer.setting.name}:", *answer.blocks)


def encoders(count: Count) -> Iterator[Claim | Block]:
    """What the trained encoders run."""
    answers = {name: _filter(name, count) for name in (*RIDGES, NOISELESS)}
    penalties = {
        k: (_setting_of(answers[k], "ridge", "penalty"), _bayes_penalty(answers[k])) for k in RIDGES
    }
    yield Claim(
        "The nearest ridge to a noisy encoder has the Bayes penalty",
        "; ".join(f"{k} {number(ours)}, Bayes {number(b)}" for k, (ours, b) in penalties.items()),
        "within 20% for each",
        (abs(ours / bayes - 1) < 0.2 for ours, bayes in penalties.values()),
    )
    left = {
        name: answer.data.attrs["families"][0]["unexplained"] for name, answer in answers.items()
    }
    yield Claim(
        "A trained encoder's J is that of a linear algorithm",
        "Unexplained by the nearest: " + "; ".join(f"{k} {share(v)}" for k, v in left.items()),
        "under 5% for each",
        (value < 0.05 for value in left.values()),
    )
    for name, answer in answers.items():
        yield from (f"{name} is {answer.data.attrs['answer']}.", *answer.blocks)


SECTIONS = (linear_attention, encoders)
