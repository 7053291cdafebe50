"""A comparison as tables with one column for each target, which every format then only has to lay out."""

from msgspec import Struct


class Entry(Struct, omit_defaults=True):
    """One line of a cell."""

    path: str = ""
    type: str = ""
    value: str = ""
    note: str = ""


class Row(Struct):
    label: str
    cells: list[list[Entry]]


class Table(Struct):
    title: str
    rows: list[Row]
    note: str = ""
    columns: list[int] | None = None  # which targets, if not all
