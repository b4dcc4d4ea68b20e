"""The fit against its linear approximation, on the same labels and on fresh ones."""

from smootherlab.diagnostics import linearity as tests
from smootherlab.plots.linearity import linearity
from smootherlab.ui import figures, picker, sidebar, text
from smootherlab.ui.service.compute import compute

PROMPTS = 32

text.introduce(
    "Is it a linear smoother?",
    "If so, J foretells every fit and all points lie on the dashed line. The left test is easy: "
    "any learner that standardises y passes it. The others ask one J about labels y′ that it "
    "has not seen.",
    r"\hat y(y) \overset{?}{=} Jy + b, \quad b = \hat y(0), \qquad "
    r"\hat y(y') \overset{?}{=} \hat y(y) + J(y' - y)",
)
view = sidebar.view()
table = compute(tests.linearity, view.learner, view.task, PROMPTS, view.n, view.noise, view.seed)
pairs = tests.comparisons(table)

figures.show(
    linearity(pairs, view.name),
    "linearity",
    table,
    f"table = sl.linearity({picker.code(view.name)}, task={str(view.task)!r}, "
    f"prompts={PROMPTS}, n={view.n}, noise={view.noise}, seed={view.seed})",
    f"A point for each row of {PROMPTS} prompts. R² is about the dashed line; no line is fitted.",
    wide=True,
)
scores = {name: tests.r_squared(*pair) for name, pair in pairs.items()}
missed = [f"{name} (R² = {score:.3f})" for name, score in scores.items() if score < 0.99]
verdict = (
    f"falls under 0.99 on: {'; '.join(missed)}" if missed else "is at least 0.99 in every test"
)
text.finding(
    f"For {text.plain(view.name)}, b is **{tests.offset_share(table):.1%}** of the fit's size "
    f"(root mean square), and R² {verdict}."
)
