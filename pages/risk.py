"""SURE against the true risk, over many noise draws."""

from smootherlab.ui import sidebar, text
from smootherlab.ui.pages import risk as risk_sections

text.introduce(
    "Can it tell its own error without the truth?",
    "Stein's estimate needs only the residuals, tr J and the noise level σ, never the true "
    "function. Black means should sit on the line, since SURE is unbiased. The grey cloud shows "
    "how far one estimate can stray, even below zero.",
    r"\mathrm{SURE} = \tfrac1n \lVert \hat y - y \rVert^2 - \sigma^2"
    r" + \tfrac{2\sigma^2}{n} \operatorname{tr} J",
)
risk_sections.state_bias(risk_sections.show_study(sidebar.view()))
