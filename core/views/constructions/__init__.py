"""Views of the transformers that are built by hand."""
