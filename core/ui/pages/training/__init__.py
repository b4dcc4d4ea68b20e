"""The page /training."""
