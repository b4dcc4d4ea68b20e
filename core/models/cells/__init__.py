"""The network of `smoother`: a token for each cell of a table, on top of closed-form fits."""
