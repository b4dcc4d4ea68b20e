"""The time and memory that a construction needs, from its settings, before it is built.

The constants are rough fits on one core. `benchmarks/constructions.py` checks them.
"""

from dataclasses import dataclass

LAYER_SECONDS = 110e-6  # the overhead of one layer's calls into torch
PRODUCT_SECONDS = 0.12e-9  # one multiplication inside a matrix product
NUMBER_SECONDS = 4e-9  # writing one number and reading it again
GRAPH_BYTES = 24_000  # autograd's record of one layer
BATCH_BUDGET = 2**22  # activations kept for one backward pass

LayerSize = tuple[int, int]  # heads, and hidden units of the MLP


@dataclass(frozen=True)
class Sizes:
    """The shape of a construction. Each cost is in seconds and peak bytes, on n rows."""

    width: int
    parameters: int  # coordinates of the slot w
    steps: int
    step: tuple[LayerSize, ...]  # the layers that repeat
    others: tuple[LayerSize, ...]

    @property
    def weight_bytes(self) -> int:
        """Q, K, V and the MLP of each distinct layer, and the copies that the shortcuts keep."""
        layers = self.step + self.others
        return self.width * sum(36 * heads * self.width + 24 * hidden for heads, hidden in layers)

    def jacobian_cost(self, n: int) -> tuple[float, float]:
        """J takes a forward and a backward pass for each parameter, or each row if fewer."""
        return self._cost(n, min(n, self.parameters), passes=3, others=1)

    def df_by_step_cost(self, n: int) -> tuple[float, float]:
        """df after every step differentiates twice for each row, and reads out at every step."""
        return self._cost(n, n, passes=5, others=self.steps)

    def _cost(self, n: int, copies: int, passes: int, others: int) -> tuple[float, float]:
        """For copies of a prompt, where the layers outside the step run `others` times."""
        depth = self.steps * len(self.step) + others * len(self.others)
        heads, hidden = (
            self.steps * sum(size[i] for size in self.step)
            + others * sum(size[i] for size in self.others)
            for i in (0, 1)
        )
        activations = n * (depth * self.width + heads + hidden)
        products = self.width * (activations + self.width * heads)
        together = min(copies, max(1, BATCH_BUDGET // activations))
        # However many copies a batch holds, it calls each layer and reads its matrices once.
        per_batch = LAYER_SECONDS * depth + PRODUCT_SECONDS * 10 * heads * self.width**2
        per_copy = PRODUCT_SECONDS * products + NUMBER_SECONDS * activations
        seconds = passes * (copies * per_copy + (copies / together + 1) * per_batch)
        held = passes * (8 * together * activations + GRAPH_BYTES * depth / 3)
        return seconds + NUMBER_SECONDS * self.weight_bytes / 2, held + self.weight_bytes
