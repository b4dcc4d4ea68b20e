"""Derivatives of the shipped decoder in its labels, by explicit formulas.

It keeps no state and uses no autograd, so threads can share it. docs/performance.md has the method.
"""

from .decoder import TunedDecoder, suits

__all__ = ["TunedDecoder", "suits"]
