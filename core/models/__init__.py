"""The transformer and its tuned derivatives."""
