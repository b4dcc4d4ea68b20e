"""The page /your-checkpoint."""
