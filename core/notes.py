"""Sentences that qualify a result."""


class Note(str):
    """A sentence with a kind, by which a page selects it without reading its words."""

    kind: str

    def __new__(cls, text: str, kind: str = "") -> "Note":
        note = super().__new__(cls, text)
        note.kind = kind
        return note
