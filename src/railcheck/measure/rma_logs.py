"""What a vendor asks for beyond the facts, of a node with a faulty part."""

from railcheck.judge.facts import Node, keys
from railcheck.remote.protocol import Batch, Command
from railcheck.tools import kernel_log

_LOG_S = 120
_BUG_REPORT_S = 600
# The script can only write a file. Its own limit comes first, so that the shell lives to remove it.
_BUG_REPORT_SCRIPT = (
    'folder=$(mktemp -d) && trap \'rm -rf "$folder"\' EXIT && trap exit HUP INT TERM && cd "$folder"'
    f" && timeout {_BUG_REPORT_S - 30} nvidia-bug-report.sh >&2 && cat nvidia-bug-report.log.gz"
)


def dossier_batch(node: Node, *, gpu_report: bool) -> Batch:
    run = {
        keys.PREVIOUS_BOOT: Command(kernel_log.PREVIOUS_BOOT_ARGV, _LOG_S, sudo=True),
        keys.BMC_EVENTS: Command(("ipmitool", "sel", "elist"), _LOG_S, sudo=True),
    }
    if gpu_report and node.expect.gpus:
        run[keys.BUG_REPORT] = Command(
            ("sh", "-c", _BUG_REPORT_SCRIPT), _BUG_REPORT_S, sudo=True, base64=True
        )
    return Batch(run=run, repeatable=True)
