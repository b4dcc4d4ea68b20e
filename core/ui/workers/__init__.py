"""One queue of jobs, and the worker processes that take them.

`queue` and `process` import no torch, so the workers can start while the server imports its own.
"""
