"""The public functions: each checks its input, then calls one diagnostic."""
