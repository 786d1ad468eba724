"""Progress and tables, on standard error."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from typer import Exit


def say(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def resumable() -> Iterator[None]:
    """For work that the same command takes up again. A batch system's SIGTERM ends it as Ctrl-C does."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # some send it to the process and again to its group
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. The same command resumes.")
        raise Exit(130) from None


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None, str], None]]:
    """Yields a function of the share done, if known, and a note. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda share, note: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        *Progress.get_default_columns(),
        "{task.fields[note]}",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task(label, total=None, note="")
        yield lambda share, note: bar.update(task, total=share and 1.0, completed=share, note=note)


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first column, and a last one of text, are aligned left."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    edges = (0, len(widths) - 1 if isinstance(rows[-1][-1], str) else 0)
    return "\n".join(
        "  ".join(f"{cell!s:{'<' if i in edges else '>'}{widths[i]}}" for i, cell in enumerate(row)).rstrip()
        for row in rows
    )
