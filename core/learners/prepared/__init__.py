"""The steps in front of `smoother`'s network, which let it take tables as they are."""

from .learner import PreparedLearner

__all__ = ["PreparedLearner"]
