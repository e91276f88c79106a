"""The options of a run. `railcheck run --help` shows this table too, so it imports nothing heavy."""

import argparse
import re
from pathlib import Path
from typing import Any

LOADS_GPUS = "-m fabric loads the GPUs; -m 'fabric and not gpu' does not"
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def duration_s(text: str) -> int:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh]?)(?:in)?", text.strip().lower())
    if not found or (seconds := round(float(found[1]) * _SECONDS[found[2]])) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no duration; write it as 90s, 30m or 8h")
    return seconds


OPTIONS: dict[str, dict[str, Any]] = {
    "--report-dir": {
        "metavar": "DIR",
        "type": Path,
        "help": "the run's folder; default reports/<time>-<cluster>",
    },
    "--pairs": {
        "choices": ("ring", "all"),
        "help": "two partners for each port (the default), or every pair",
    },
    "--nodes": {"metavar": "NODESET", "help": "test only these nodes"},
    "--partners": {"metavar": "NODESET", "help": "other nodes that may be loaded, as partners of --nodes"},
    "--soak": {
        "metavar": "DURATION",
        "type": duration_s,
        "help": "also load the GPUs and the network this long, such as 30m",
    },
    "--idle": {"action": "store_true", "help": "test only the nodes that are free, and hold them meanwhile"},
    "--load-busy-nodes": {"action": "store_true", "help": "load nodes even if someone else is using them"},
    "--accept-new-host-keys": {
        "action": "store_true",
        "help": "trust and record SSH host keys not seen before",
    },
    "--baseline": {"metavar": "RUN", "type": Path, "help": "also judge against this earlier run"},
    "--resume": {
        "metavar": "RUN",
        "type": Path,
        "help": "measure what RUN lacks or has changed, and --nodes",
    },
    "--rejudge": {"metavar": "RUN", "type": Path, "help": "judge RUN's evidence again, without the cluster"},
    "--simulate": {"action": "store_true", "help": "rehearse the inventory on the simulator"},
    "--sim-seed": {"metavar": "N", "type": int, "help": "the seed of the simulator's noise"},
    "--fault": {
        "metavar": "CAUSE@NODESET[/PART][:key=value]",
        "action": "append",
        "default": [],
        "help": "give the simulated cluster a fault; may be repeated",
    },
}
