"""Derivatives of a transformer in its labels, by explicit formulas.

It keeps no state and uses no autograd, so threads can share it. docs/performance.md has the method.
"""

from .routes import TunedTransformer, suits

__all__ = ["TunedTransformer", "suits"]
