"""The manual's commands, links and options."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from lonsdale.cli.main import _spread_targets, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "training/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize(
    ("page", "last_file"), [("carbon", "steered/results.csv"), ("screening", "sfcm.model")]
)
def test_a_tutorial_runs_as_written(page, last_file, tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / f"docs/tutorial-{page}.md").read_text()))
    environment = os.environ | {
        "LONSDALE": str(ROOT),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / last_file).exists()


def test_every_other_command_in_the_manual_and_the_help_parses():
    texts = [*(page.read_text() for page in PAGES), *(command.help for command in COMMANDS.values())]
    lines = [line for text in texts for line in re.findall(r"(?m)^(?: {4}|Example: )lonsdale (.*)", text)]
    assert len(lines) > 40 and all("Example: lonsdale" in command.help for command in COMMANDS.values())
    for line in lines:
        name, *words = _spread_targets(shlex.split(line, comments=True))
        COMMANDS[name].make_context(name, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
