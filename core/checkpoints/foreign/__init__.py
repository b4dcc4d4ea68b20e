"""Checkpoints of other code bases, read as data and converted into the one transformer."""
