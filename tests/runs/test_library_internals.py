"""The undocumented parts of other packages that the plugin relies on. pyproject.toml bounds those packages.

Whole runs elsewhere pin two more: `runtestprotocol`, wherever there is a waiver, and the order of
xdist's hooks, wherever there is `-n`.
"""

import html
import json
import re

from support.rehearsal import write_inventory
from support.runs import run

SPY = """
import json

seen = {}

def pytest_plugin_registered(plugin_name):
    seen.setdefault("plugins", []).append(plugin_name)

def pytest_terminal_summary(terminalreporter, config):
    [page] = (each for each in config.pluginmanager.get_plugins() if hasattr(each, "_generate_report"))
    seen["kept"] = [*page._reports, *terminalreporter.stats.get("", ())]
    seen["fields"] = [len(report.railcheck.model_fields_set) for report in terminalreporter.stats["passed"]]
    seen["skips_files"] = config.pluginmanager.has_plugin("lfplugin-collwrapper")
    with open("seen.json", "w") as file:
        json.dump(seen, file, default=str)
"""


def spied_on(folder, *arguments):
    (folder / "spy.py").write_text(SPY)
    arguments = ("-k", "test_link_rate", "-p", "spy", *arguments)
    done = run(write_inventory(folder, nodes=2), *arguments, env={"PYTHONPATH": str(folder)})
    assert done.exit_code == 0, done.output
    return done, json.loads((folder / "seen.json").read_text())


def test_memory_is_released_and_last_failed_skips_no_file(tmp_path):
    _, seen = spied_on(tmp_path, "--lf")
    assert (seen["kept"], seen["fields"]) == ([], [0] * 4)
    assert ("lfplugin-collwrapper" in seen["plugins"], seen["skips_files"]) == (True, False)


def test_xdists_main_process_is_known_by_its_plugins_name(tmp_path):
    done, seen = spied_on(tmp_path, "-n", "1")
    assert ("dsession" in seen["plugins"], done.output.count("Reading the facts")) == (True, 1)


def test_the_pages_cells_stand_under_their_headings(tmp_path):
    done = run(write_inventory(tmp_path, nodes=2), "-k", "test_link_rate")
    page, [check, *_] = (done.folder / "tests.html").read_text(), done.checks()
    [row] = json.loads(html.unescape(re.search(r'data-jsonblob="([^"]*)"', page)[1]))["tests"][check["id"]]
    cells = [re.sub("<[^>]*>", "", cell) for cell in row["resultsTableRow"]]
    assert dict(zip(re.findall(r"<th\b[^>]*>([^<]*)</th>", page), cells, strict=True)) == {
        "Result": "Passed",
        "Test": check["id"],
        "Measured": "400 Gb/s",
        "Limit": "400 Gb/s",
        "Notes": "",
    }
    assert "%]" not in done.output
