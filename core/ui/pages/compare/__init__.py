"""The page /compare."""
