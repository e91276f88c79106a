"""Reads a file of bounded size. OSError is left to the caller, who knows where the file was named."""

from railcheck.inventory.problems import Problems


def read_bytes(problems: Problems, max_mib: int) -> bytes:
    """The content of `problems.file`."""
    max_bytes = max_mib * 2**20
    with problems.file.open("rb") as stream:
        content = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        problems.stop(
            (),
            f"the file is over {max_mib} MiB, the most that railcheck takes. Check that it is the right one.",
        )
    return content


def read_text(problems: Problems, max_mib: int, encoding: str | None = None, advice: str = "") -> str:
    try:
        return read_bytes(problems, max_mib).decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        save = "Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        problems.stop((), f"the file is not {encoding or 'UTF-8'} text. {save} {advice}".strip(), line)
