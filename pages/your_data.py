"""Learners and classical smoothers on a sample or on the visitor's own table."""

from smootherlab.ui import text
from smootherlab.ui.pages.your_data import controls as table_controls
from smootherlab.ui.pages.your_data import fits as table_fits
from smootherlab.ui.pages.your_data import sections

text.introduce(
    "How would it smooth your data?",
    "Upload or paste a table, or pick a sample. Each learner's J gives its band, its degrees of "
    "freedom and its estimated risk. See where the fits part, and which predicts best.",
    r"\mathrm{se}(\hat y_i) = \sigma \lVert J_{i\cdot} \rVert, \qquad"
    r"\mathrm{SURE} = \mathrm{RSS}/n - \sigma^2 + 2\sigma^2 \operatorname{tr} J / n",
)
chosen = table_controls.choose_table()
table_controls.describe(chosen)
fits = table_fits.fit(chosen)

sections.show_fits(fits)
sections.state_methods(fits)
sections.show_scores(fits)
with text.section():
    sections.show_kernels(fits)
sections.show_rows(fits)
sections.show_downloads(fits)
table_controls.show_cells(chosen.table)
