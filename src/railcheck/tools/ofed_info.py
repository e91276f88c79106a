"""ofed_info: the version of MLNX_OFED or DOCA-OFED. In-box drivers do not have this tool."""

import re

from railcheck.tools import Argv, Unreadable

ARGV: Argv = ("ofed_info", "-s")

_VERSION = re.compile(r"^[A-Za-z][A-Za-z_-]*-(\d[\w.-]*):", re.MULTILINE)


def parse(text: str) -> str:
    """The version without the product's name: `5.3-1.0.5.0`."""
    match = _VERSION.search(text)
    if not match:
        raise Unreadable(f"ofed_info printed no version: {text.strip()[:200]!r}")
    return match[1]
