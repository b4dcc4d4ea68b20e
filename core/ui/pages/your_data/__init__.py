"""The page /your-data."""
