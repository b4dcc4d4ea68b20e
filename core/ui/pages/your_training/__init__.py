"""The page /your-training."""
