"""The installed `railcheck run`, as a process of its own, against a loopback cluster."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support.loopback_cluster import PATIENCE_S
from support.machine import wait_until

RAILCHECK = Path(sys.executable).with_name("railcheck")


class RealRun:
    """`prefix` is a command that starts railcheck. `host` is where it runs, by default on the hub."""

    def __init__(self, cluster, folder, arguments, *, prefix=(), host=None, terminal=None):
        self._host = host or cluster.hub
        self.report_dir = folder
        self.folder = self._host.seen_from_outside(folder)
        self._log = cluster.folder.parent / f"{folder.name}.log"
        enter = ["nsenter", f"--target={self._host.pid}", "--mount", "--net", f"--wd={self._log.parent}"]
        if host:
            enter.append(f"--pid=/proc/{host.pid}/ns/pid_for_children")
        run = [RAILCHECK, "run", cluster.write_inventory(), f"--report-dir={folder}", *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*enter, "env", "--default-signal", *prefix, *run],
                stdin=terminal or subprocess.DEVNULL,
                stdout=terminal or log,
                stderr=subprocess.STDOUT,
                env={"PATH": os.defpath, "HOME": str(cluster.folder), "COLUMNS": "300", "LANG": "C.UTF-8"},
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None, PATIENCE_S)
        assert condition(), self.output

    def expect_exit(self, code):
        assert self.process.wait(PATIENCE_S) == code, self.output
        assert "Traceback" not in self.output
        return self

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    def causes(self):
        """By node, one for each finding that names it."""
        causes = {}
        for finding in self.results["findings"]:
            for node in {part["node"] for part in finding["parts"]}:
                causes.setdefault(node, []).append(finding["cause"])
        return causes

    def outcomes(self, test="", *, of=None, apart_from=()):
        """Counted over the checks that involve a node in `of`, and none in `apart_from`."""
        return Counter(
            check["outcome"]
            for check in self.results["checks"]
            if test in check["id"]
            and (nodes := {subject["node"] for subject in check["subjects"]}).isdisjoint(apart_from)
            and (of is None or not nodes.isdisjoint(of))
        )

    def green_files(self, *others):
        """The reports that someone could take for a pass."""
        files = [*(self.folder / name for name in _LOOKS_GREEN), *others]
        return [file.name for file in files if file.exists() and _LOOKS_GREEN[file.name](file.read_text())]


def _junit_is_green(text):
    suite = ElementTree.fromstring(text).find("testsuite")
    return suite.get("failures") == suite.get("errors") == "0"


_LOOKS_GREEN = {
    "junit.xml": _junit_is_green,
    "tests.html": lambda text: not re.search(r'class="(failed|error)">[1-9]', text),
    "index.html": lambda text: bool(re.search(r"<title>[^<]*\baccepted", text, re.IGNORECASE)),
    "results.json": lambda text: json.loads(text)["verdict"] == "accepted",
}
