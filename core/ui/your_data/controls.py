"""The sidebar's controls for how to read the table, and for its columns."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from ...errors import InputError
from ...settings import require
from ...tables import Dataset, Reading, Table, dataset_from, open_table, sheet_names, split_codes
from ...tables.dates import is_date
from ...tables.options import OptionNeeded
from ...tables.samples import Sample
from .. import text, url
from . import preview
from .source import OF_COLUMNS, Option, Source, choose_source, label_of

FROM_FILE = "auto"
PANEL = "How to read the file"
WHERE = f"That setting is in the sidebar, under {PANEL}."
_OF_SHEET = ("header", "lines", "categories")
_MARKS = {".": "point: 1,234.5", ",": "comma: 1.234,5"}
_ORDERS = {
    "day-first": "day-first: 31/01/2024",
    "month-first": "month-first: 01/31/2024",
    "year-first": "year-first: 24-01-31",
}


@dataclass
class _Opened:
    """What has been read of the current source, since a long table takes seconds."""

    source: Source
    sheets: list[str]
    tables: dict[Reading, Table] = field(default_factory=dict)  # only the latest


@dataclass(frozen=True)
class Chosen:
    source: Source
    table: Table
    data: Dataset

    @property
    def code(self) -> str:
        """Python that sets x and y."""
        given = {k: v for k, v in vars(self.table.reading).items() if v not in (None, ())}
        options = "".join(f", {name}={value!r}" for name, value in given.items())
        x, y = list(self.data.x_names), self.data.y_name
        read = f"data = sl.read_table({self.source.name!r}, {[*x, y]!r}, label={y!r}{options})"
        return f"{read}\nx, y = data[{x!r}], data[{y!r}]"


def choose_table() -> Chosen | None:
    """None if the table is refused. The page then shows why, and the file's first lines."""
    sidebar, reading, table = st.sidebar, Reading(), None
    with text.section():
        with sidebar:
            source = choose_source()
        try:
            opened = _opened(source)
            with sidebar:
                columns = st.container()
                with columns:
                    sheet = _sheet(opened.sheets)
                reading = Reading() if source.sample else _reading(sheet)
            if reading not in opened.tables:
                with st.spinner("Reading the table…"):
                    opened.tables = {reading: open_table(source.content, reading)}
            table = opened.tables[reading]
            with columns:
                x_names, y_name = _columns(table, source.sample)
            require(x_names, "Choose at least one column as x, other than y, in the sidebar.")
            return _described(Chosen(source, table, dataset_from(table, x_names, y_name)))
        except InputError as error:
            has_remedy = isinstance(error, OptionNeeded)
            text.refusal(InputError(f"{error} {WHERE}") if has_remedy else error)
            _offer(error.answers if isinstance(error, OptionNeeded) else {})
            preview.show_refused(source.content, reading, table)
    return None


def _offer(answers: dict[str, tuple[str, str]]) -> None:
    """A button for each reading."""

    def answer(option: str, value: str) -> None:
        before = url.get(option) if option in ("missing", "keep") else None
        url.choose(**{option: f"{before}; {value}" if before else value})

    with st.container(horizontal=True):
        for place, (words, choice) in enumerate(answers.items()):
            st.button(text.plain(words), f"answer_{place}", on_click=answer, args=choice)


def _described(chosen: Chosen) -> Chosen:
    """A sample's credit, or everything that was decided and left out in reading a file."""
    if (sample := chosen.source.sample) is not None:
        st.caption(text.plain(f"{sample.about}. Source: {sample.credit}."))
        return chosen
    options = vars(chosen.table.reading)
    if notes := [f"{note} {WHERE}" if note.kind in options else note for note in chosen.data.notes]:
        st.info("  \n".join(map(text.plain, notes)), icon=":material/table:")
    preview.show(chosen.table, chosen.data)
    return chosen


def _opened(source: Source) -> _Opened:
    opened: _Opened | None = st.session_state.get("opened_table")
    if opened is None or opened.source != source:
        opened = st.session_state["opened_table"] = _Opened(source, sheet_names(source.content))
    return opened


def _resetting(name: str, *resets: str) -> Any:
    """What a control does when it changes. Emptied, it leaves the address."""
    return lambda new: url.choose(
        **dict.fromkeys(resets) | {name: None if new in ("", FROM_FILE) else new}
    )


def _or_from_file(label: str, name: str, choices: dict[str, str], *resets: str) -> Any:
    value = url.select(
        label,
        name,
        [FROM_FILE, *choices],
        FROM_FILE,
        format_func=lambda choice: choices.get(choice, "from the file"),
        then=_resetting(name, *resets),
    )
    return None if value == FROM_FILE else value


def _sheet(sheets: list[str]) -> str | None:
    if len(sheets) < 2:
        return None if url.get("sheet") is None else url.instead("sheet", None)
    places = {str(place): name for place, name in enumerate(sheets, 1)}
    return places.get(_or_from_file("Sheet", "sheet", places, *OF_COLUMNS, *_OF_SHEET))


def _reading(sheet: str | None) -> Reading:
    def typed(label: str, name: str, example: str, *resets: str) -> str:
        return url.text_input(label, name, placeholder=example, then=_resetting(name, *resets))

    with st.expander(PANEL):
        lines = typed("Lines", "lines", "all, or such as 5-40", "row").strip()
        missing = typed("Missing", "missing", "codes, such as -200; M", "row")
        keep = typed("Keep", "keep", "values that look like codes", "row")
        categories = typed("Categories", "categories", "columns of numbers, such as 2; 5")
        header = typed("Header", "header", "its line, or 0 for none", *OF_COLUMNS).strip()
        decimal = _or_from_file("Decimal", "decimal", _MARKS, "sigma")
        dates = _or_from_file("Dates", "dates", _ORDERS)
        encoding = typed("Encoding", "encoding", "such as cp1250").strip()
    if header and not (header.isdecimal() and len(header) < 9):
        said = f"The header is a line number, or 0 for none, not {header[:50]!r}."
        raise OptionNeeded(said)
    return Reading(
        sheet=sheet,
        decimal=decimal,
        dates=dates,
        header=int(header) if header else None,
        lines=lines or None,
        missing=split_codes(missing),
        keep=split_codes(keep),
        categories=tuple(filter(None, map(str.strip, categories.split(";")))),
        encoding=encoding or None,
    )


def _columns(table: Table, sample: Sample | None) -> tuple[list[str], str]:
    """The address holds their positions, so a link gives no private name away."""
    table.require_two_columns()
    if sample is None:
        likely = table.likely_variables()
        likely = likely if len(likely) > 1 else table.names
        first = next((name for name in likely if is_date(str(table.cells(name)[0]))), likely[0])
        usual_x, usual_y = [first], [name for name in likely if name != first][-1]
    else:
        usual_x, usual_y = list(sample.x), sample.y
    options = {name: Option(str(place), name) for place, name in enumerate(table.names, 1)}
    every = list(options.values())
    x = url.multiselect("x", "x", every, [options[n] for n in usual_x], format_func=label_of)
    y = url.select(
        "y",
        "y",
        every,
        options[usual_y],
        format_func=label_of,
        then=_resetting("y", "sigma", "row"),
    )
    if y in x:  # as after "Select all"
        st.caption(text.plain(f"{y.label} is y, so it is left out of x."))
    return [option.label for option in x if option != y], y.label
