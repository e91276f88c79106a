"""Finding the program that a command names, directly or through sudo."""

import os

from railcheck.remote.runner.basics import TYPE_CHECKING, settings
from railcheck.remote.runner.files import try_each

if TYPE_CHECKING:
    from collections.abc import Iterable

    from railcheck.remote.runner.basics import Json

SUDO_REFUSAL = (
    r"(?m)^sudo(-rs)?: .*(password is required|authentication is required|must have a tty|no tty present"
    r"|no new privileges|effective uid is not 0|setuid bit set|afraid I can't)"
    r"|is not in the sudoers file|is not allowed to (execute|run sudo)|may not run sudo"
)


class Unstartable(Exception):
    """Its argument is the command's `problem`."""


def uses_sudo(command: "Json") -> bool:
    return bool(command["sudo"]) and os.geteuid() != 0


def sudo_refused(stderr: str) -> bool:
    import re

    return bool(re.search(SUDO_REFUSAL, stderr))


def find_program(name: str, path: str, as_root: bool = False) -> str:
    """Its absolute path, or nothing."""
    for candidate in [name] if "/" in name else (f"{folder or '.'}/{name}" for folder in path.split(":")):
        if (as_root or os.access(candidate, os.X_OK)) and os.path.isfile(candidate):
            return os.path.abspath(candidate)
    return ""


def searches(command: "Json") -> "list[tuple[str, str, bool]]":
    """The arguments of `find_program`, for the program and then for sudo, which has a PATH of its own."""
    path = os.environ["PATH"]
    program = command["argv"][0], command["env"].get("PATH", path), uses_sudo(command)
    return [program, ("sudo", path, False)] if uses_sudo(command) else [program]


def touch(search: "tuple[str, str, bool]") -> None:
    os.close(os.open(find_program(*search), os.O_RDONLY))


def mark_blocked(commands: "Iterable[Json]") -> None:
    """Starting a program from a dead network mount would freeze the runner, so a spare thread tries first."""
    wanted = [(command, searches(command)) for command in commands]
    every = (search for _, its in wanted for search in its)
    answered = try_each(touch, every, settings["silence_s"])
    for command, its in wanted:
        command["blocked"] = not all(search in answered for search in its)


def resolve(command: "Json") -> "list[str]":
    if command["blocked"]:
        raise Unstartable("timeout")
    program, *sudo = (find_program(*search) for search in searches(command))
    if not program:
        raise Unstartable("missing")
    if not all(sudo):
        raise Unstartable("no-sudo")
    if not sudo:
        return [program, *command["argv"][1:]]
    # sudo drops variables. Without any, the program is named directly, so narrow sudoers rules match.
    added = [f"{key}={value}" for key, value in command["env"].items()]
    return [*sudo, "-n", "--", *(["env", *added] if added else []), program, *command["argv"][1:]]
