"""Everything about a transformer that its weights do not say."""

from dataclasses import dataclass
from typing import Literal

from ..settings import require


@dataclass(frozen=True)
class Architecture:
    """The defaults are the shipped decoder. `layouts.py` defines the token layouts."""

    d: int = 1
    depth: int = 8
    width: int = 64
    heads: int = 4
    hidden: int | None = None  # of the MLP; four times the width if not given, and 0 for no MLP
    layout: Literal["prefix", "encoder", "interleaved", "joint"] = "prefix"
    attention: Literal["softmax", "relu", "linear"] = "softmax"
    scale_scores: bool = True  # divide scores by the root of a head's width
    average: bool = False  # divide attention by the number of keys
    norm: Literal["pre", "post", "none"] = "pre"
    activation: Literal["gelu", "gelu-tanh", "relu"] = "gelu"
    attention_bias: bool = False
    output_projection: bool = True
    positions: int = 0  # rows of the learned position table
    frequencies: int = 0  # sine and cosine pairs appended to each coordinate of x
    link: Literal["identity", "logistic"] = "identity"  # logistic: reads ±1, writes a logit

    def __post_init__(self) -> None:
        for name in ("d", "depth", "width", "heads"):
            require(getattr(self, name) >= 1, f"The model's {name} must be at least 1.")
        require(self.mlp_width >= 0, "The model's hidden cannot be negative. 0 leaves out the MLP.")
        require(self.frequencies >= 0, "The model's frequencies cannot be negative.")
        require(
            self.width % self.heads == 0,
            f"A width of {self.width} does not split into {self.heads} heads. "
            "Choose a number of heads that divides the width.",
        )
        require(
            self.positions >= 3 if self.layout == "interleaved" else self.positions == 0,
            "Set positions to at least 2n + 1 for the interleaved layout, and to 0 for the others.",
        )

    @property
    def mlp_width(self) -> int:
        return 4 * self.width if self.hidden is None else self.hidden

    @property
    def token_size(self) -> int:
        """Features of x, then the label and the flag where the layout has them."""
        extra = {"prefix": 2, "encoder": 2, "joint": 1, "interleaved": 0}[self.layout]
        return self.d * (1 + 2 * self.frequencies) + extra

    @property
    def causal(self) -> bool:
        return self.layout in ("prefix", "interleaved")

    @property
    def max_n(self) -> int | None:
        """The longest context that the position table can hold."""
        return (self.positions - 1) // 2 if self.positions else None
