"""The widgets of the tour: the way from step to step, and the points to drag."""
