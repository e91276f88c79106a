"""`--pairs=all` on the simulator, and how long Chromium takes to open its pages."""

import os
import tempfile
from pathlib import Path

from benchmarks.timing import cost_of, simulated_run

CHROMIUM = ("chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking")
CHROMIUM += ("--disable-component-update", "--log-level=3", *(["--no-sandbox"] if os.geteuid() == 0 else []))


def measure(nodes=128):
    with tempfile.TemporaryDirectory() as folder:
        cost, results = simulated_run(folder, nodes, "--pairs=all")
        parts = [
            f"{len(results['measurements']):,} measurements in {cost.seconds:.0f} s "
            f"and {cost.gigabytes:.1f} GB, {results['verdict']}"
        ]
        for name in ("index.html", "tests.html"):
            page = Path(folder, "run", name)
            opened = cost_of(
                [*CHROMIUM, f"--user-data-dir={folder}/browser", "--dump-dom", page.as_uri()], folder
            )
            assert opened.exit_code == 0
            parts.append(
                f"`{name}`: {page.stat().st_size / 1e6:.1f} MB, {opened.seconds:.1f} s with Chromium's start"
            )
    return [(f"`--pairs=all`, {nodes} simulated nodes x 8 rails", ". ".join(parts))]
