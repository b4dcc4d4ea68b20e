"""What the checks of a user's model found, as a result and as sentences."""

from dataclasses import dataclass

from ...formatting import counted, number, percent
from ...inputs import Array
from .differences import ROUGH
from .trial import Trial

LONG_SECONDS = 5.0
ROUGH_J = (
    "Small steps do not find its slope, so J is a rough average over a wide step, and df may be "
    "far off. If it computes in half precision, run it in float32. If a solver fits it, lower that "
    "solver's tolerance, as in SVR(tol=1e-9)."
)


@dataclass(frozen=True)
class Checks:
    """None marks a check that could not be made."""

    learner: str
    repeatable: bool
    independent_queries: bool | None
    autograd_agrees: bool | None  # with a finite difference; None where there is no gradient
    route: str | None  # to J: "jacobian", "autograd", "differences", "flips"; None if refused
    step: float | None  # of the differences, in the units of y
    jumps: bool | None
    covariance_df: float | None  # found only where the fit jumps
    findings: tuple[str, ...]
    calls: int | None = None  # that finite differences take for an exact J
    seconds: float | None = None  # that those calls take here

    def __str__(self) -> str:
        return "\n".join(self.findings)


def cost_in_words(calls: int, seconds_per_call: float) -> str:
    seconds = calls * seconds_per_call
    if seconds < LONG_SECONDS:
        return counted(calls, "call")
    size, unit = (1, "seconds") if seconds < 120 else (60, "minutes")
    return f"{counted(calls, 'call')}, about {number(seconds / size, 2)} {unit}"


def examine(trial: Trial, q: int, notes: list[str]) -> Checks:
    """`q` is the number of queries in the J whose cost is stated."""
    name, max_calls = trial.name, trial.model.declared.max_calls
    if reason := trial.unrepeatable():
        return Checks(name, False, None, None, None, None, None, None, (reason, *notes))
    said = [f"{name} is repeatable: the same prompt gives the same predictions.", *notes]
    sequence, together = trial.model.is_sequence, trial.model.shares_queries
    if sequence:
        said.append("It is causal: no output reads its own label or a later row.")
    elif together:
        said.append("Its queries are independent: one asked alone gets the same answer.")
    else:
        said.append("Its queries are not independent of each other, so each is answered alone.")
    claims = list(trial.claims())
    said += [_verdict(trial, *claim) for claim in claims]
    agreeing = {route: agrees for route, found, agrees in claims if found is not None}
    route = next((route for route, agrees in agreeing.items() if agrees), None)
    step = calls = seconds = None
    if route is None:
        trial.require_slope()
        step = trial.differences.step.size
        route = "flips" if step is None else "differences"
        calls = (1 if step is None else 2) * len(trial.y) * (1 if together else q)
        seconds = calls * trial.seconds_per_call
        said += [_differences(trial), f"It takes {cost_in_words(calls, trial.seconds_per_call)}."]
        if max_calls is not None and calls > max_calls:
            said.append(f"That is over max_calls = {max_calls}, so J is a noisy estimate.")
    jumps = None if trial.differences.is_fixed else trial.differences.jumps
    if jumps:
        said.append("Its fit jumps as the labels move, and tr J misses what the jumps cost.")
    found = together or sequence, agreeing.get("autograd"), route, step, jumps
    return Checks(name, True, *found, None, tuple(said), calls, seconds)


def fallback_warning(trial: Trial) -> str:
    differences = trial.differences
    if differences.step.size is None:
        return (
            f"{trial.name} takes only 0/1 labels, so J comes from finite differences "
            "across a whole flip of each label. It is not a derivative."
        )
    warning = (
        f"{trial.name} gives no gradients in y that agree with its predictions, "
        "so J comes from central finite differences."
    )
    if differences.is_rough:
        warning += f" {ROUGH_J}"
    if differences.jumps:
        warning += (
            " Its fit jumps as y moves, which derivatives miss: use the covariance df, "
            "from smootherlab.covariance_df or smootherlab.check."
        )
    return warning


def _verdict(trial: Trial, route: str, claim: Array | None, agrees: bool) -> str:
    subject = "Autograd" if route == "autograd" else "Its own jacobian"
    if claim is None:
        return f"{subject} gives no derivative in y."
    if agrees and not trial.confirms(claim):
        return "These labels lie beside a kink, and autograd holds at labels nearby."
    if agrees:
        return f"{subject} agrees with a finite difference, so it can give J."
    gap = trial.differences.gap(claim @ trial.differences.direction)
    by = f" by {percent(gap)}" if gap < 1 else ""
    hint = ": part of the model may be detached" if route == "autograd" else ""
    return f"{subject} disagrees with a finite difference{by}{hint}."


def _differences(trial: Trial) -> str:
    differences, step = trial.differences, trial.differences.step
    if step.size is None:
        return fallback_warning(trial)
    if differences.is_fixed:
        return f"J comes from central finite differences with the given step, {number(step.size)}."
    start = f"J comes from central finite differences with a step of {number(step.size, 1)}"
    if step.error < ROUGH:
        return f"{start}; a tenth of that step changes the slope by {percent(step.error)}."
    return f"{start}. {ROUGH_J if differences.is_rough else 'No label moves its fit, so J is 0.'}"
