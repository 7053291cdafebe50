"""JSON, for programs."""

import msgspec

from harness.compare.comparison import Comparison, json_schemas
from harness.compare.fields import types_by_path
from harness.compare.formats import shown_columns
from harness.compare.tables import Table
from harness.reports.text import formatted

VERSION = 1


def render(comparison: Comparison) -> str:
    targets = [
        {
            "name": column.target.name,
            "dialect": column.target.dialect,
            "model": column.target.model,
            "source": column.target.source,
            "answered_by": column.answered_by,
            "fields": {family: types_by_path(shape) for family, shape in column.shapes.items()},
            "schemas": json_schemas(column),
        }
        for column in comparison.columns
    ]
    return formatted(
        {
            "version": VERSION,
            "exit_code": comparison.exit_code,
            "targets": targets,
            "tables": [_table(comparison, table) for table in comparison.tables],
            "drift": [{**msgspec.structs.asdict(drift), "passed": drift.passed} for drift in comparison.drifts],
            "errors": comparison.problems,
            "remarks": comparison.remarks,
        }
    )


def _table(comparison: Comparison, table: Table) -> dict[str, object]:
    names = [column.target.name for column in shown_columns(comparison, table)]
    rows = {row.label: dict(zip(names, row.cells, strict=True)) for row in table.rows}
    return {"title": table.title, "note": table.note, "rows": rows}
