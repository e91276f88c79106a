"""A STAND-IN for a node's sysfs and query tools: what a simulated node answers, laid out as files."""

import os
import shlex
from collections import defaultdict
from pathlib import Path

from railcheck.measure import gathering
from railcheck.measure.connect import open_cluster
from support.processes import write_script

# A node has real ones, or the compiled stand-in.
NOT_REPLAYED = {"id", "grep", "ib_write_bw", "squeue", "python3", "sh"}


def lay_out(inventory, root):
    """Write `sys` and `bin` under `root`."""
    name = next(iter(inventory.nodes))
    record = gathering.read_facts(open_cluster(inventory, simulated=True), inventory, {name: ""})[name]
    _write_links(record.links, root)
    _write_files(record.files, root)
    _write_tools(record.outputs.values(), root / "bin")


def _write_links(links, root):
    for path, target in sorted(links.items()):
        if path.startswith("/sys/"):
            link, folder = root / path[1:], root / target[1:]
            folder.mkdir(parents=True, exist_ok=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(os.path.relpath(folder, link.parent.resolve()))


def _write_files(files, root):
    own_cpus = ",".join(map(str, os.sched_getaffinity(0)))  # Benchmarks are bound to the HCA's CPUs.
    for path, text in files.items():
        if path.startswith("/sys/"):
            file = root / path[1:]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{own_cpus if file.name == 'local_cpulist' else text}\n")


def _write_tools(outputs, folder):
    cases = defaultdict(list)
    for output in outputs:
        program, *arguments = output.argv
        if output.problem is None and program not in NOT_REPLAYED:
            pattern, stdout = shlex.quote(" ".join(arguments)), shlex.quote(output.stdout)
            cases[program].append(f"{pattern}) printf %s {stdout}; exit {output.exit_code};;")
    for program, answers in cases.items():
        write_script(Path(folder, program), "\n".join(['case "$*" in', *answers, "*) exit 2;;", "esac"]))
