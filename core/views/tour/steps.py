"""The tour's steps, which the front page and the exported lesson both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ...diagnostics.prompts import task_of
from ...learners.base import Learner
from ...loading import load_name
from ...tasks import task_from
from ...tasks.legendre import Legendre
from ..api import asked
from ..constructions.descent import DESCENT
from ..df import BY_LENGTH, BY_NOISE
from ..kernels import FITS, KERNELS
from ..prior import PRIOR
from ..setting import Setting, opening_noise
from ..spectral_filter import FILTER
from ..sure import BY_FUNCTION
from ..view import View
from ..words import plain
from .label import COLUMN, REFIT
from .optimism import MOST_TERMS, OPTIMISM, POLYNOMIAL
from .row import ROW

MOTTO = "What kind of statistician is a transformer?"
STAND_IN = "depth-8"
SHORT = 290  # a figure with its finding below, in a window of 1280 × 720
SLIDERS = {
    "move": "Move",
    "query": "Query",
    "depth": "Learner",
    "n": "Rows",
    "terms": "Coefficients",
    "noise": "Noise",
    "layer": "Layers",
}


@dataclass(frozen=True)
class Step:
    name: str
    question: str
    explanation: str  # Markdown with bold type alone, like a finding
    suggestion: str
    onward: tuple[str, str]  # the page that says more, and the words of the link to it
    views: Sequence[View]
    slider: str
    values: Sequence[Any] = ()  # of the slider, where they are not the usual ones
    start: Mapping[str, Any] = field(default_factory=dict)  # n, noise and the views' options
    learners: Sequence[str] | None = None  # by name, in place of the visitor's
    task: str = "legendre"  # of those learners
    apart: Mapping[str, Any] = field(default_factory=dict)  # `sl.figure`'s arguments, by kind
    rows: Literal["slider", "played", "fixed"] = "slider"  # how a visitor of the page changes n

    def setting(self, name: str, learner: Learner, seed: int = 0) -> Setting:
        """Where the step starts, which is what its words describe."""
        if self.learners is not None:
            own = {name: load_name(name) for name in self.learners}
            return Setting(own, task_from(self.task), 1, None, seed).at(**self.start)
        task = task_of(learner)
        setting = Setting({name: learner}, task, 1, opening_noise(task), seed).at(**self.start)
        setting = setting.at(n=min(setting.n, learner.traits.max_n or setting.n))
        return setting.with_family() if BY_LENGTH in self.views else setting

    def notes(self, setting: Setting) -> list[str]:
        """Where the step's words do not describe this learner's prompts."""
        if KERNELS not in self.views or setting.task == Legendre():
            return []
        rule = "Their best rule is not known." if setting.reference is None else "So S differs too."
        return [f"This learner brings its own curves, of the task {plain(setting.task)}. {rule}"]

    def setting_of(self, view: View, setting: Setting) -> Setting:
        if view.kind in self.apart:
            return asked(view.kind, seed=setting.seed, **self.apart[view.kind])[1]
        return setting


def why_not(learner: Learner) -> str:
    """What keeps a learner from drawing the tour's curves; empty if nothing does."""
    task = task_of(learner)
    reasons = {
        f"has {task.d} columns of x": task.d > 1,
        "has labels that are 0 or 1": task.has_binary_part,
        "only forecasts": learner.traits.forecasts,
    }
    return next(filter(reasons.get, reasons), "")


STEPS = [
    Step(
        "move a label",
        "Move one label. What happens to the fit?",
        "A transformer, trained on many random curves, reads a few points and draws a fit. Nobody "
        "gave it a formula, but we can measure how far each prediction moves when one label does: "
        "that slope is the **Jacobian**, Jᵢⱼ = ∂ŷᵢ/∂yⱼ.",
        "Drag the marked label up or down: a little, and then far. Does J predict the new fit?",
        ("linearity.py", "Linearity: how far can J be trusted?"),
        [REFIT, COLUMN],
        "move",
        [round(0.2 * k, 1) for k in range(-15, 16)],
        {"n": 12, "height": 260},  # few enough that each label can be seen to matter
    ),
    Step(
        "kernels",
        "Which labels does one prediction listen to?",
        "In least squares, each prediction is a weighted sum of the labels: ŷ = Sy, with S the hat "
        "matrix. A row of J gives the same weights for any learner. "
        "Statisticians call it the **kernel**.",
        "Move the query towards an edge. Which labels count now?",
        ("kernels.py", "More kernels"),
        [ROW],
        "query",
        start={"n": 32},
    ),
    Step(
        "the Bayes rule",
        "What would a perfect statistician do?",
        "The tour's curves are random polynomials with five coefficients, so the best possible "
        "fit is known. It is the **Bayes rule**: least squares with a slight ridge, "
        "S = Φ(ΦᵀΦ + σ²I)⁻¹Φᵀ. The transformer was never told this.",
        "Go from depth 1 to depth 8. Do the two pictures grow alike?",
        ("kernels.py", "More kernels"),
        [KERNELS],
        "depth",
        start={"n": 64},
        rows="played",
    ),
    Step(
        "degrees of freedom",
        "Does a bigger network fit with more parameters?",
        "Add up each label's weight in its own prediction, and you have the **degrees of "
        "freedom**, df = Σ Jᵢᵢ. For least squares that is the number of coefficients. So df counts "
        "the parameters that a fit spends, whatever lies inside it.",
        "Find the line that spends most. Then give it few rows, or many.",
        ("degrees_of_freedom.py", "More on df"),
        [BY_LENGTH],
        "n",
        (8, 64, 128),
        {"n": 64, "prompts": 4},
    ),
    Step(
        "SURE",
        "Can we know a fit's error without knowing the truth?",
        "A fit chases the noise σ, so its training error is on average 2σ²·df/n below its error on "
        "new labels at the same x. Add that back, and take off the labels' own σ²: this is "
        "**Stein's unbiased risk estimate** (SURE) of its error on the true curve.",
        "Take coefficients away. Which error knows when to stop?",
        ("risk.py", "Risk: SURE for this polynomial, on many curves"),
        [POLYNOMIAL, OPTIMISM],
        "terms",
        range(1, MOST_TERMS + 1),
        {"n": 32, "noise": 0.3, "terms": 12},
        learners=(),
        task="legendre:noise=0.3",
    ),
    Step(
        "SURE for a transformer",
        "Does the same formula work for a transformer?",
        "SURE needs only the residuals, the noise level and df, and J gives us df. So it should "
        "work with no idea of the algorithm inside. Here we know six true curves, so we know "
        "each fit's average error, its **risk**, and can check SURE against it.",
        "Raise the noise beyond its training. Do the large dots leave the black bars?",
        ("risk.py", "A larger study"),
        [BY_FUNCTION],
        "noise",
        (0.1, 0.3, 1.0),
        {"n": 32, "prompts": 6, "draws": 20},
    ),
    Step(
        "gradient descent",
        "Can a transformer be an algorithm that we know?",
        "The first model was never trained: its weights were written by formula (Bai et al. 2023), "
        "so that each layer takes one step of **gradient descent**, as a plain loop of code would. "
        "The second is one trained layer, and J tells us which algorithm it found for itself.",
        "Add layers, and watch the coefficients walk downhill.",
        ("constructions.py", "See its weights"),
        [DESCENT, FILTER],
        "layer",
        range(1, 61),
        {"n": 6, "layer": 5, "df": True, "height": SHORT},  # so few rows make a path that bends
        learners=["constructed-ridge:steps=60"],
        task="linear:d=2",
        apart={"filter": {"learners": "linear-attention-1", "height": SHORT, "brief": True}},
    ),
    Step(
        "selection",
        "Can it choose its estimator to suit the data?",
        "A statistician shrinks more when the data are noisy. The model **depth-8** was trained at "
        "one noise level, and **adaptive** at many. Neither is told the level, so to select the "
        "right amount of shrinkage, a model must read the noise from the points.",
        "Turn the noise down, and up. Which fit chases it?",
        ("algorithm_selection.py", "More on selection"),
        [FITS, BY_NOISE],
        "noise",
        [round(0.01 * k, 2) for k in range(3, 101)],
        {"n": 16, "noise": 0.6, "height": SHORT, "prompts": 6, "marked": True}
        | {"noises": (0.03, 0.1, 0.3, 0.6, 1.0)},
        learners=["adaptive", "depth-8"],
    ),
    Step(
        "the implied prior",
        "What does it believe before it sees any data?",
        "A Bayesian's weights follow from a **prior**, the curves that they expect to see. So we "
        "can work backwards: measure J on many prompts, find the prior that gives those weights, "
        "and draw curves from it. The search is told nothing about polynomials.",
        "Take layers away. When do the curves stop agreeing?",
        ("prior.py", "Is it Bayesian?"),
        [PRIOR],
        "depth",
        start={"n": 4, "height": SHORT, "brief": True},
        rows="fixed",
    ),
]

ENDING = (
    "What you can now ask of any learner",
    "One derivative gave all of it. The rows of J say **which labels it uses**, its trace says "
    "**how many parameters it spends**, and SURE turns that into **how wrong it is**. Across "
    "prompts, J shows **which prior it holds**. None of them needs to know what is inside.",
)
