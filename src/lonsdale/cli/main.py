"""The `lonsdale` command."""

import gc
import os
import sys
from typing import Annotated

import typer

import lonsdale
from lonsdale.cli import labelling, learning, potentials, searching, structures, verifying
from lonsdale.cli.messages import say

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _command in (
    searching.search,
    verifying.verify,
    potentials.relax,
    structures.info,
    structures.convert,
    structures.select,
    labelling.label,
    learning.featurize,
    learning.train,
    learning.predict,
    learning.screen,
    labelling.funnel,
    potentials.fit_potential,
    potentials.learn_potential,
    verifying.vasp_decks,
    searching.report,
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lonsdale {lonsdale.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Find crystals with a wanted property, and predict properties of known ones."""


def _spread_targets(words: list[str]) -> list[str]:
    """`train --target a b` as `--target a --target b`, which Typer reads. A path ends the list."""
    spread: list[str] = []
    for word in words:
        is_key = not word.startswith("-") and not os.path.exists(word)
        spread += ["--target"] * (words[0] == "train" and spread[-2:-1] == ["--target"] and is_key) + [word]
    return spread


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin while NumPy loads
    gc.set_threshold(200_000)  # importing Numba makes that many objects, and none is garbage
    try:
        sys.exit(app(_spread_targets(sys.argv[1:]), standalone_mode=False))
    except lonsdale.LonsdaleError as error:
        for line in str(error).splitlines():
            say(f"error: {line}")
        if isinstance(error, lonsdale.BatchError) and error.result:
            say(f"{len(error.faults)} failed. Any others were done.")
        sys.exit(1)
    except typer.TyperException as error:
        message = error.format_message()
        say(message if "\n" in message else f"error: {message}")
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last walk over them
