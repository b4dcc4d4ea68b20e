"""The sidebar of the data page: which table, how to read it, and which columns."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ....errors import InputError
from ....serving import OPTIONS
from ....settings import require
from ....tables import Dataset, Reading, Table, dataset_from, open_table, sheet_names
from ....tables.dates import is_date
from ....tables.grid import MAX_MEGABYTES
from ....tables.samples import SAMPLES, Sample
from ... import text, url

OWN, FROM_FILE = "own", "auto"
PASTED = "pasted.txt"
PREVIEW_ROWS, PREVIEW_COLUMNS = 100, 50
_READING = ("sheet", "decimal", "dates", "header")


@dataclass(frozen=True)
class Source:
    """A visitor's own table stays in their session, so it survives a visit to other pages."""

    name: str
    content: bytes
    sample: Sample | None = None


@dataclass(frozen=True)
class _Option:
    """The address holds its code. A control is redrawn only if its value changes, label and all."""

    code: str
    label: str

    def __str__(self) -> str:
        return self.code


def _label(option: _Option) -> str:
    return option.label


@dataclass
class _Opened:
    """What has been read of the current source, since a long table takes seconds."""

    source: Source
    sheets: list[str]
    reading: Reading | None = None
    table: Table | None = None


@dataclass(frozen=True)
class Chosen:
    source: Source
    reading: Reading
    table: Table
    data: Dataset

    def code(self) -> str:
        """Python that leaves the data in `data`, `x` and `y`."""
        settled = "".join(f", {k}={v!r}" for k, v in vars(self.reading).items() if v is not None)
        columns = [*self.data.x_names, self.data.y_name]
        return (
            f"data = sl.read_table({self.source.name!r}, {columns!r}{settled})\n"
            "x, y = data.iloc[:, :-1], data.iloc[:, -1]\n"
        )


def choose_table() -> Chosen:
    with st.sidebar:
        source = _source()
        columns = st.container()
    opened = _opened(source)
    with st.sidebar:
        reading = _reading(opened.sheets, columns) if source.sample is None else Reading()
    if opened.table is None or opened.reading != reading:
        with st.spinner("Reading the table…"):
            opened.table, opened.reading = open_table(source.content, reading), reading
    table = opened.table
    with columns:
        x_names, y_name = _columns(table, source.sample)
    try:
        require(x_names, "Choose at least one column as x, in the sidebar.")
        return Chosen(source, reading, table, dataset_from(table, x_names, y_name))
    except InputError:
        show_cells(table, expanded=True)
        raise


def show_cells(table: Table, expanded: bool = False) -> None:
    """The first rows as they are written, under the names that were found for them."""
    with st.expander(f"The table as read: {len(table.lines):,} rows", expanded=expanded):
        cells = {
            name: [str(cell) for cell in table.cells[name][:PREVIEW_ROWS]]
            for name in table.names[:PREVIEW_COLUMNS]
        }
        lines = pd.Index(table.lines[:PREVIEW_ROWS], name="line")
        st.dataframe(pd.DataFrame(cells, index=lines), height=240)


def _source() -> Source:
    own: Source | None = st.session_state.get("own_table")
    options = [_Option(OWN, own.name)] if own else []
    options += [_Option(name, f"{name} (sample)") for name in SAMPLES]
    name = url.select(
        "Table", "table", options, options[0], format_func=_label, then=_switch_to
    ).code
    if OPTIONS.read_only:
        st.caption("This server takes no uploads.")
    else:
        st.file_uploader(
            "Upload CSV, TSV or xlsx",
            key="table_file",
            max_upload_size=MAX_MEGABYTES,
            on_change=lambda: _take(_uploaded() or _pasted()),
        )
        with st.expander("Or paste a table"):
            st.text_area(
                "Pasted table",
                key="table_text",
                placeholder="x\ty\n1\t2.3\n2\t2.9",
                label_visibility="collapsed",
                on_change=lambda: _take(_pasted() or _uploaded()),
            )
    if own and name == OWN:
        return own
    return Source(name, SAMPLES[name].path.read_bytes(), SAMPLES[name])


def _uploaded() -> Source | None:
    file = st.session_state.get("table_file")
    return None if file is None else Source(file.name, file.getvalue())


def _pasted() -> Source | None:
    pasted = st.session_state.get("table_text", "")
    return Source(PASTED, pasted.encode(errors="replace")) if pasted.strip() else None


def _take(source: Source | None) -> None:
    """The control that changed comes first; once it is emptied, the other's table returns."""
    st.session_state["own_table"] = source
    _switch_to(None)


def _switch_to(table: _Option | None) -> None:
    url.choose(table=table, **dict.fromkeys([*_READING, "x", "y", "sigma"]))


def _opened(source: Source) -> _Opened:
    opened: _Opened | None = st.session_state.get("opened_table")
    if opened is None or opened.source != source:
        opened = st.session_state["opened_table"] = _Opened(source, sheet_names(source.content))
    return opened


def _reading(sheets: list[str], near_columns: DeltaGenerator) -> Reading:
    def or_from_file(label: str, name: str, choices: dict[str, str], *resets: str) -> str | None:
        value = url.select(
            label,
            name,
            [FROM_FILE, *choices],
            FROM_FILE,
            format_func=lambda choice: choices.get(choice, "as the file suggests"),
            then=lambda new: url.choose(**{name: new}, **dict.fromkeys(resets)),
        )
        return None if value == FROM_FILE else value

    sheet = None
    if len(sheets) > 1:
        with near_columns:
            places = {str(place): name for place, name in enumerate(sheets, 1)}
            sheet = places.get(or_from_file("Sheet", "sheet", places, "x", "y", "header") or "")
    with st.expander("How to read the file"):
        decimal = or_from_file("Decimal", "decimal", {".": "point: 1,234.5", ",": "comma: 1.234,5"})
        orders = {"day-first": "day-first: 31/01/2024", "month-first": "month-first: 01/31/2024"}
        dates = or_from_file("Dates", "dates", orders)
        lines = {"0": "none"} | {str(line): f"on line {line}" for line in range(1, 101)}
        header = or_from_file("Header", "header", lines, "x", "y")
    return Reading(sheet, decimal, dates, None if header is None else int(header))  # type: ignore[arg-type]


def _columns(table: Table, sample: Sample | None) -> tuple[list[str], str]:
    """The address holds their positions, so a link gives no private name away."""
    table.require_two_columns()
    if sample is None:
        likely = table.likely_variables()
        likely = likely if len(likely) > 1 else table.names
        dated = (name for name in likely if is_date(table.cells[name][0]))
        first = next(dated, likely[0])
        usual_x, usual_y = [first], [name for name in likely if name != first][-1]
    else:
        usual_x, usual_y = list(sample.x), sample.y
    options = {name: _Option(str(place), name) for place, name in enumerate(table.names, 1)}
    every = list(options.values())
    x = url.multiselect("x", "x", every, [options[n] for n in usual_x], format_func=_label)
    y = url.select("y", "y", every, options[usual_y], format_func=_label)
    return [option.label for option in x], y.label


def describe(chosen: Chosen) -> None:
    """A sample's credit, or everything that was decided and left out in reading a file."""
    if (sample := chosen.source.sample) is not None:
        st.caption(text.plain(f"{sample.about}. Source: {sample.credit}."))
    if chosen.data.notes:
        st.info("  \n".join(map(text.plain, chosen.data.notes)), icon=":material/table:")
