"""Run the `railcheck` command as a user does, and read what it left."""

import atexit
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from railcheck.report import qualifiers
from railcheck.report.results import Results

RAILCHECK = str(Path(sys.executable).with_name("railcheck"))
_numbers = count(1)


@dataclass
class Run:
    exit_code: int
    output: str
    folder: Path

    @cached_property
    def results(self):
        assert (self.folder / "results.json").exists(), self.output
        return json.loads((self.folder / "results.json").read_text())

    @property
    def outcomes(self):
        return {check["id"]: check["outcome"] for check in self.results["checks"]}

    @property
    def findings(self):
        return [(found["cause"], found["certainty"], found["where"]) for found in self.results["findings"]]

    @property
    def standing(self):
        """The measurements that are judged."""
        return [each for each in self.results["measurements"] if each["purpose"] != "earlier"]

    @property
    def fresh(self):
        """The measurements that this run took itself."""
        return [each for each in self.standing if each["run"] is None]

    @property
    def bundles(self):
        return sorted(path.relative_to(self.folder).as_posix() for path in self.folder.glob("rma/*"))

    @property
    def page(self):
        """The words of the sign-off page."""
        return " ".join(
            html.unescape(re.sub(r"<[^>]*>", " ", (self.folder / "index.html").read_text())).split()
        )

    @property
    def signature(self):
        """As it would stand if the run were not simulated."""
        return qualifiers.signature(Results.model_validate(self.results | {"simulated": False}))

    def checks(self, fragment="", outcome=None):
        named = (check for check in self.results["checks"] if fragment in check["id"])
        return [check for check in named if outcome in (None, check["outcome"])]

    def measured(self, purpose):
        """How many attempts of each benchmark."""
        return Counter(
            each["benchmark"] for each in self.results["measurements"] if each["purpose"] == purpose
        )


def command(*arguments, cwd, env=None, program=None):
    """Starting up is half of a small run, so only `env` or `program` gets a new interpreter."""
    argv = [*map(str, program or [RAILCHECK]), *map(str, arguments)]
    if not (env or program):
        return _forked(argv, cwd)
    return subprocess.run(
        argv,
        cwd=cwd,
        env=_environment() | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def _environment():
    dropped = ("PYTEST_", "PYTHONDONTWRITEBYTECODE")  # Without bytecode, each run compiles the product anew.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return inherited | {"COLUMNS": "200"}


def _forked(argv, cwd):
    server = _fork_server()
    with tempfile.NamedTemporaryFile("r") as output:
        request = {"argv": argv, "cwd": os.path.abspath(cwd), "env": _environment(), "output": output.name}
        print(json.dumps(request), file=server.stdin, flush=True)
        return subprocess.CompletedProcess(argv, int(server.stdout.readline()), output.read())


@cache
def _fork_server():
    script = Path(__file__).with_name("fork_server.py")
    server = subprocess.Popen(
        [sys.executable, script], env=_environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(server.communicate)  # It ends with its input.
    return server


def run(inventory, *arguments, env=None):
    folder = inventory.parent / f"run-{next(_numbers)}"
    done = command("run", inventory, f"--report-dir={folder}", *arguments, cwd=inventory.parent, env=env)
    return Run(done.returncode, done.stdout, folder)


def demo(folder, *arguments):
    done = command("demo", f"--report-dir={folder / 'run'}", *arguments, cwd=folder)
    return Run(done.returncode, done.stdout, folder / "run")
