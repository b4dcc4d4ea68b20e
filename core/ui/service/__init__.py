"""The computing service: pages ask it for results, and visitors share it fairly."""

from .runner import Runner, Superseded, current_token, page_runner, remembered, visit_of

__all__ = ["Runner", "Superseded", "current_token", "page_runner", "remembered", "visit_of"]
