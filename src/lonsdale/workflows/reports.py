"""`report`: a folder's page, again."""

from os import PathLike
from pathlib import Path

from lonsdale.errors import LonsdaleError
from lonsdale.workflows import run_folder, verify_folder


def report(folder: str | PathLike[str]) -> Path:
    """Write the report.html of a search or a verification again, and return its path."""
    folder = Path(folder)
    if (folder / run_folder.STORE).is_file():
        run_folder.rewrite_page(folder)
    elif (folder / verify_folder.RECORD).is_file():
        verify_folder.write_page(folder)
    else:
        raise LonsdaleError(
            f"{folder} is not a run folder: it has no {run_folder.STORE} or {verify_folder.RECORD}"
        )
    return folder / "report.html"
