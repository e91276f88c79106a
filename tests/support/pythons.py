"""The other Pythons that nodes may have."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
ARM64 = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "railcheck-arm64/python3")


@cache
def python36():
    for path in filter(None, [*PYENV.glob("versions/3.6*/bin/python"), shutil.which("python3.6")]):
        if subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return str(path)
    return None


def python_arm64():
    """Debian's, under user-mode QEMU. `.ci/arm64-python` makes it."""
    return str(ARM64) if ARM64.exists() else None
