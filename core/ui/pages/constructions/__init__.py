"""The page /constructions."""
