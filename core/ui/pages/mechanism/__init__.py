"""The page /mechanism."""
