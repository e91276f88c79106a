"""What a shell, or a wrapper such as `env`, says of the program behind it."""

import re

NOT_FOUND = 127


def could_not_find(program: str, exit_code: int | None, stderr: str) -> bool:
    complaint = rf"^(?:\S*/)?(?:timeout|env|sh): .*{re.escape(program)}"
    return exit_code == NOT_FOUND and bool(re.search(complaint, stderr, re.MULTILINE))
