"""Findings and captions are Markdown, with paragraphs, bold type and nothing else."""

import html
import re

_JOINER = "\u2060"


def plain(value: object) -> str:
    """Users' text, for anywhere that Markdown is read."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(value).split()))
    # Addresses become links, and :names: icons, even when escaped; a word joiner breaks them.
    return re.sub(r"(\\:(?=\S)|\\@|www(?=\\\.))", rf"\1{_JOINER}", escaped, flags=re.IGNORECASE)


def unmarked(markdown: str) -> str:
    """The words alone, for a terminal or a file."""
    return re.sub(rf"\\(.)|\*\*|{_JOINER}", lambda found: found[1] or "", markdown)


def as_html(markdown: str) -> str:
    """Paragraphs with their bold type. All else is escaped."""

    def paragraph(words: str) -> str:
        pieces = [html.escape(unmarked(piece)) for piece in re.split(r"(?<!\\)\*\*", words)]
        return "".join(f"<strong>{p}</strong>" if k % 2 else p for k, p in enumerate(pieces))

    return "".join(f"<p>{paragraph(words)}</p>" for words in markdown.split("\n\n") if words)
