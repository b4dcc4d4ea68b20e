"""Transformers whose weights are written by formula."""
