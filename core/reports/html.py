"""Blocks as one HTML file that opens offline, or as the output of a notebook's cell."""

from collections.abc import Sequence
from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from .blocks import Block, Caption, Heading, Notes, rows_of

_STYLE = """
.smootherlab { font: 17px/1.45 system-ui, sans-serif; color: #111; background: white;
  max-width: 1100px; margin: auto; padding: 8px 16px; overflow-wrap: anywhere }
.smootherlab h2 { font-size: 1.25em; margin: 1.4em 0 0.3em }
.smootherlab table { border-collapse: collapse; display: block; overflow-x: auto;
  font-size: inherit; color: inherit; overflow-wrap: normal }
.smootherlab th, .smootherlab td { text-align: left; padding: 3px 24px 3px 0; background: white;
  border-bottom: 1px solid #ddd; font-variant-numeric: tabular-nums }
.smootherlab ul { border-left: 4px solid #E69F00; padding-left: 28px }
"""
_NO_NETWORK = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)
_CONFIG = {"displaylogo": False, "responsive": True, "modeBarButtons": [["toImage"]]}
_TEXT_HEIGHT = 64  # pixels allowed in a frame for each block beside the figures


def document(title: str, blocks: Sequence[Block]) -> str:
    """A whole page. If it has figures, it carries its own copy of plotly.js."""
    return _page(title, blocks, f"<h1>{escape(title)}</h1>")


def fragment(title: str, blocks: Sequence[Block]) -> str:
    """For a notebook. From the first figure's heading on, the blocks go in a frame of their own,
    so the rest still shows where scripts are stripped."""
    first = next((i for i, b in enumerate(blocks) if isinstance(b, go.Figure)), len(blocks))
    if 0 < first < len(blocks) and isinstance(blocks[first - 1], Heading):
        first -= 1
    frame = ""
    if framed := blocks[first:]:
        height = sum(_height(b) if isinstance(b, go.Figure) else _TEXT_HEIGHT for b in framed)
        frame = (
            f'<iframe title="Figures" style="width: 100%; height: {height}px; border: 0" '
            f'srcdoc="{escape(_page(title, framed))}"></iframe>'
        )
    return f"<style>{_STYLE}</style>{_body(f'<h1>{escape(title)}</h1>', blocks[:first])}{frame}"


def _page(title: str, blocks: Sequence[Block], top: str = "") -> str:
    has_figures = any(isinstance(block, go.Figure) for block in blocks)
    return page(title, _body(top, blocks), _STYLE, has_figures)


def page(title: str, body: str, style: str, plotly: bool) -> str:
    """A page that the browser keeps off the network."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_NO_NETWORK}">\n'
        f'<title>{escape(title)}</title><link rel="icon" href="data:,"><style>{style}</style>\n'
        + (f"<script>{get_plotlyjs()}</script>\n" if plotly else "")
        + f"</head><body>{body}</body></html>\n"
    )


def _body(top: str, blocks: Sequence[Block]) -> str:
    parts = [_block(block, index) for index, block in enumerate(blocks)]
    return "\n".join(
        ['<div class="smootherlab tex2jax_ignore mathjax_ignore">', top, *parts, "</div>"]
    )


def _block(block: Block, index: int) -> str:
    if isinstance(block, Heading):
        return f"<h2>{escape(block.text)}</h2>"
    if isinstance(block, Notes):
        return f"<ul>{_each('li', block.items)}</ul>" if block.items else ""
    if isinstance(block, pd.DataFrame):
        header, *rows = rows_of(block)
        body = "".join(f"<tr>{_each('td', row)}</tr>\n" for row in rows)
        return f"<table><thead><tr>{_each('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    if isinstance(block, go.Figure):
        html: str = block.to_html(
            config=_CONFIG,
            include_plotlyjs=False,
            full_html=False,
            validate=False,
            auto_play=False,
            default_height=_height(block),
            div_id=f"figure-{index}",
        )
        return html
    return f"<p>{escape(block.text if isinstance(block, Caption) else block)}</p>"


def _each(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _height(figure: go.Figure) -> int:
    return int(figure.layout.height or 450)
