"""The steps of the front page, and the points that a visitor drags."""
