"""The error counters in a run's evidence."""

import re
from contextlib import suppress
from pathlib import Path

from railcheck.judge.facts import reads
from railcheck.judge.records import no_readings
from railcheck.judge.subject import Subject
from railcheck.measure.store import EVIDENCE_FOLDER, read_records
from railcheck.report.compare.trends import Counters
from railcheck.report.run_folder import results_file
from railcheck.tools import Unreadable, nvidia_smi, sysfs

_COUNTER = re.compile(r"/sys/class/infiniband/([^/]+)/ports/(\d+)/(?:hw_)?counters/(\w+)")
_OF_ERRORS = {*sysfs.ERROR_COUNTER_BITS, *sysfs.LOSS_COUNTERS}


def read_counters(run: Path) -> Counters:
    """As the run left them. None of a results.json that has no evidence beside it. Raises EvidenceError."""
    evidence = results_file(run).parent / EVIDENCE_FOLDER
    found: dict[tuple[Subject, str], int] = {}
    readings = read_records(evidence).nodes if evidence.is_dir() else no_readings()
    for name, record in (*readings["before"].items(), *readings["after"].items()):
        for path, text in record.files.items():
            if (match := _COUNTER.fullmatch(path)) and match[3] in _OF_ERRORS and text.strip().isdecimal():
                label = match[1] if match[2] == "1" else f"{match[1]}:{match[2]}"
                found[Subject(name, label), match[3]] = int(text)
        output = record.outputs.get(reads.NVIDIA_SMI.key)
        with suppress(Unreadable):
            for gpu in nvidia_smi.parse(output.stdout).gpus if output else ():
                counts = {
                    "corrected ECC errors": gpu.corrected_ecc,
                    "uncorrectable ECC errors": gpu.uncorrectable_ecc,
                }
                counts["PCIe replays"] = gpu.replays
                found |= {
                    (Subject(name, gpu=gpu.index), what): n for what, n in counts.items() if n is not None
                }
    return found
