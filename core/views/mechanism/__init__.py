"""Views of the inside of a transformer."""
