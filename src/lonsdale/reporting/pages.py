"""What all reports share. A report is one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Row = Mapping[str, Any]

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 84rem; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
thead th { position: sticky; top: 0; background: #f2f2f2 }
.columns { display: flex; flex-wrap: wrap; gap: 0 4rem }
section > div { columns: 22rem }
body > svg, section > svg { max-width: 100%; height: auto; vertical-align: top }
"""
# The page may load nothing, and send nothing.
_POLICY = """<meta name="viewport" content="width=device-width"><meta http-equiv="Content-Security-Policy"
content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval';
style-src 'unsafe-inline'; img-src data: blob:">"""


def page(title: str, *parts: str) -> str:
    """``title`` is text and the ``parts`` are HTML."""
    head = f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">{_POLICY}<title>{escape(title)}</title>'
    return "\n".join([head, f"<style>{_STYLE}</style>", f"<h1>{escape(title)}</h1>", *parts, "</html>\n"])


def table(columns: Sequence[str], rows: Sequence[Row]) -> str:
    head = "".join(f"<th>{escape(column.replace('_', ' '))}</th>" for column in columns)
    body = "\n".join(
        "<tr>" + "".join(f"<td>{escape(str(row.get(c, '')))}</td>" for c in columns) + "</tr>" for row in rows
    )
    return f"<table><thead><tr>{head}</tr></thead>\n{body}\n</table>"


def pairs(values: Row) -> str:
    rows = (f"<tr><th>{escape(key)}</th><td>{escape(str(value))}</td></tr>" for key, value in values.items())
    return f"<table>{''.join(rows)}</table>"
