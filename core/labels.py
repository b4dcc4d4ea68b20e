"""The one test for binary labels."""

from typing import Any

DIFFERENCE_STEP = 0.05  # a finite difference may move a 0/1 label by less than this


def is_binary(y: Any, slack: float = 0.0) -> Any:
    """Whether all labels on the last axis are 0 or 1, within `slack`. For arrays and tensors."""
    return ((abs(y) <= slack) | (abs(y - 1) <= slack)).all(-1)
