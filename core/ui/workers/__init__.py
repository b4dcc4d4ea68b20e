"""One queue of jobs, and the worker processes that take them.

Only `pickling` and `worker` import torch, so workers start while the server imports its own.
"""
