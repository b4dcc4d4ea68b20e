import contextvars

from smootherlab.progress import listening, track


def test_an_inner_loop_fills_its_steps_part():
    shares = []
    with listening(shares.append):
        for _ in track("ab"):
            list(track("cd"))
    assert shares == [0, 0, 0.25, 0.5, 0.5, 0.75]


def test_closing_an_abandoned_loop_sets_no_context_variable():
    """The garbage collector may close it inside another `set`, which would crash Python."""
    shares = []
    with listening(shares.append):
        next(abandoned := track("ab"))
        before = dict(contextvars.copy_context())
        abandoned.close()
        assert all(value is before[name] for name, value in contextvars.copy_context().items())
        list(track("cd"))
    assert shares == [0, 0, 0.5]
