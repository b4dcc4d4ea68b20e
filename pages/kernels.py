"""Fits, heatmaps of J, and a slice through them."""

from smootherlab.ui import sidebar, text
from smootherlab.ui.pages import kernels as sections

text.introduce(
    "Which labels move this prediction?",
    "J says how far each prediction moves when one label does. A narrow blue band means "
    "that the learner leans on near neighbours; a broad pattern means that it pools all the data.",
    r"J_{ij} = \partial \hat y_i / \partial y_j, \qquad \hat y = Sy \;\Rightarrow\; J = S",
)
view = sidebar.view()
kernels = sections.kernels_of(view)
query = sections.chosen_query(view)

sections.show_fits(view, kernels, query)
sections.show_heatmaps(view, kernels, query)
if query is None:
    sections.show_against_reference(view, kernels)
else:
    sections.show_slice(view, kernels)
sections.state_distances(view, kernels)
