"""`nvidia-bug-report.sh`."""

import gzip

from railcheck.simulator.commands.call import Call, Result, failure

PROGRAM = "nvidia-bug-report.sh"


def emulate(call: Call) -> Result:
    """The model has no disk, so the archive goes to stdout, one character a byte."""
    if not call.root:
        return failure(f"ERROR: Please run {PROGRAM} as root.")
    sections = filter(None, map(call.spawn, [("nvidia-smi", "-q"), ("dmesg",)]))
    log = "Start of NVIDIA bug report log file (simulated).\n" + "".join(part.stdout for part in sections)
    return Result(gzip.compress(log.encode(), mtime=0).decode("latin-1"), duration_s=45)
