"""Show a view: its figure, finding, caption and exports.

The sliders are Streamlit's own, which report only on release. Meanwhile figures.js watches them,
and asks `route.py` for the view at the value under the hand. On release the page runs as usual, so
the address and the exports follow.
"""

from .exports import caption_and_export
from .page import play, show

__all__ = ["caption_and_export", "play", "show"]
