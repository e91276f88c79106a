"""Reads a text file of bounded size."""

from railcheck.inventory.problems import Problems


def read_text(problems: Problems, max_mib: int) -> str:
    """The text of `problems.file`. OSError is left to the caller, who knows where the file was named."""
    max_bytes = max_mib * 2**20
    with problems.file.open("rb") as stream:
        content = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        problems.stop(
            (),
            f"the file is over {max_mib} MiB, the most that railcheck takes. Check that it is the right one.",
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problems.stop((), "the file is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).", line)
