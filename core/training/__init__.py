"""Recipes, the trainer and sweeps."""
