"""Runs the installed `railcheck` command as a user would, and reads what it wrote."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RAILCHECK = Path(sys.executable).with_name("railcheck")

_TIME_LIMIT_S = 600


@dataclass(frozen=True)
class Run:
    exit_code: int
    folder: Path
    results: dict[str, Any]

    @property
    def verdict(self) -> tuple[str, int]:
        return self.results["verdict"], self.exit_code

    def checks(self, name: str) -> list[dict[str, Any]]:
        return [check for check in self.results["checks"] if check["name"] == name]

    def outcomes(self, name: str) -> list[str]:
        return [check["outcome"] for check in self.checks(name)]

    def scheduled(self) -> list[dict[str, Any]]:
        """The measurements, without retests."""
        return [each for each in self.results["measurements"] if each["purpose"] == "scheduled"]

    def findings(self) -> list[tuple[str, str, set[tuple[str | None, str | None]]]]:
        """Each as its cause, its certainty and the (node, hca) of its parts, in order of cause."""
        return [
            (found["cause"], found["certainty"], {(part["node"], part["hca"]) for part in found["parts"]})
            for found in sorted(self.results["findings"], key=lambda found: found["cause"])
        ]


def railcheck(*arguments: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
    """The output is printed too, so that pytest shows it beside a failure."""
    done = subprocess.run(
        [RAILCHECK, *arguments],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_TIME_LIMIT_S,
    )
    print(done.stdout, done.stderr, sep="")
    return done


def railcheck_run(inventory: Path, *options: str) -> Run:
    """The report goes beside the inventory, so each inventory serves one run."""
    folder = inventory.with_name("report")
    done = railcheck("run", inventory, f"--report-dir={folder}", *options, cwd=inventory.parent)
    return Run(done.returncode, folder, json.loads((folder / "results.json").read_text()))
