"""Tables that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def format_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip("'").startswith(tuple("=+-@\t\r")) else value
    )
