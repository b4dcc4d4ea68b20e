"""Learners on a user's table, in its own names and units."""
