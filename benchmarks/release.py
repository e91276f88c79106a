"""The last release, installed beside today's code."""

import site
import subprocess
import sys
import venv
from pathlib import Path

from support.shared import CHECKOUT

COMMIT = "bf8db88"


def install(folder):
    """Gives its command. It borrows our dependencies, so that only railcheck differs."""
    environment = Path(folder, "release")
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", f"git+{CHECKOUT.as_uri()}@{COMMIT}"], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return environment / "bin/railcheck"
