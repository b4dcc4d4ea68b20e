"""Figures and findings that follow a slider while it is dragged.

    layer = url.slider("Layer", "layer", 0, 20, 3, 1)
    live.play("layer")
    live.plot("path", lambda layer: Call(plots.path, run, layer), table, ahead={"layer": layer})

The sliders are Streamlit's own, which report only on release. live.js watches them meanwhile.
For a slider in `ahead`, the browser is sent each value's figure. For one in `asked`, it asks the
server for the value under the hand. On release the page runs as usual, so the address and the
exports follow.
"""

from .parts import begin, end, finding, play, plot

__all__ = ["begin", "end", "finding", "play", "plot"]
