"""The manual's links lead somewhere, its tables stay short, and its guides work."""

import re
import shlex

import pytest
import typer
from support.rehearsal import write_inventory
from support.runs import command
from support.shared import CHECKOUT
from typer.testing import CliRunner

from railcheck.cli.discover import discover
from railcheck.inventory.load import load
from railcheck.measure import connect

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
LONGEST_CELL = 180
DEAD, WRONG_MTU = "node-unreachable@gpu08", "mtu-mismatch-hosts@gpu02/mlx5_0"
NEW_CARD = "part-replaced@gpu03/mlx5_1"
STORY = {
    "reports/day1": ([DEAD, WRONG_MTU], 1, "gpu02 mlx5_0"),
    "--yes": ([WRONG_MTU], 0, "MTU"),
    "reports/day2": ([DEAD, "hca-slow@gpu03/mlx5_1"], 1, "reports/day2/rma/gpu03-mlx5_1.zip"),
    "reports/signed": ([DEAD, NEW_CARD], 0, "7 of 8 nodes"),
}
"""By how a command of the worked acceptance ends: the faults of that day, the exit code, and words to see."""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_cell_holds_a_paragraph(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    rows = re.findall(r"^\|.*", re.sub(r"\]\([^)]*\)|[`\[]", "", text), re.MULTILINE)
    assert [cell for row in rows for cell in row.split("|") if len(cell) > LONGEST_CELL] == []


def steps(name):
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (CHECKOUT / "docs" / name).read_text(), re.DOTALL
    ):
        if language == "yaml":
            yield block
        else:
            yield from map(shlex.split, re.findall(r"(?:^|&& )railcheck (.*)", block, re.MULTILINE))


def discover_simulated(arguments, folder, monkeypatch):
    truth = load(write_inventory(folder / "truth", 8))
    cluster = connect.open_cluster(truth, simulated=True, faults=[DEAD, WRONG_MTU])
    monkeypatch.setattr(connect, "open_cluster", lambda *_, **__: cluster)
    monkeypatch.chdir(folder)
    app = typer.Typer()
    app.command()(discover)
    return CliRunner().invoke(app, arguments)


def test_the_guides_commands_do_what_the_guides_say(tmp_path, monkeypatch):
    (first, *arguments), *acceptance = steps("acceptance.md")
    drafted = discover_simulated(arguments, tmp_path, monkeypatch)
    assert (first, drafted.exit_code, "gpu08" in drafted.output) == ("discover", 0, True)
    inventory = tmp_path / "site.yaml"
    for story, guide in (STORY, acceptance), ({}, steps("guides.md")):
        for step in guide:
            if isinstance(step, str):
                inventory.write_text(inventory.read_text() + step)
                continue
            faults, exit_code, words = story.get(step[-1].rpartition("=")[2], ([NEW_CARD], 0, ""))
            rehearsal = ["--simulate", *(f"--fault={each}" for each in faults)] * (
                step[0] in ("run", "setup")
            )
            done = command(*step, *rehearsal, cwd=tmp_path)
            assert (done.returncode, words in done.stdout) == (exit_code, True), f"{step}\n{done.stdout}"
