"""This machine, which has one GPU, as a cluster. Its run folders stay in `reports/real-gpu`."""

import json
import shutil
import subprocess

from support.runs import Run, command
from support.shared import CHECKOUT

from railcheck.measure.store import read_records
from railcheck.tools import burn

FOLDER = CHECKOUT / "reports" / "real-gpu"


def inventory(name, python=None):
    """`python` is a shell script that the node runs in place of python3."""
    folder = FOLDER / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    document = {
        "version": 1,
        "cluster": name,
        "transport": "local",
        "path": [str(folder)],
        "fabric": {"link_layer": "ethernet", "rate_gbps": 400, "mtu": 4200},
        "nodes": ["here"],
        "expect": {"gpus": 1, "gpudirect": False},
        "gpu": {"required": True},
    }
    if python:
        (folder / "python3").write_text(f"#!/bin/sh\n{python}\n")
        (folder / "python3").chmod(0o755)
    (folder / "inventory.yaml").write_text(json.dumps(document))
    return folder / "inventory.yaml"


def arguments(path, *others):
    return ["run", str(path), "-m", "gpu", f"--report-dir={path.parent / 'run'}", *others]


def run(path, *others):
    done = command(*arguments(path, *others), cwd=path.parent)
    (path.parent / "output.txt").write_text(done.stdout)
    return Run(done.returncode, done.stdout, path.parent / "run")


def reports(done, benchmark):
    """What the load printed in each attempt."""
    return list(map(burn.parse, outputs(done, benchmark)))


def outputs(done, benchmark):
    attempts = read_records(done.folder / "evidence").attempts
    return [each.output.stdout for key in attempts if key.benchmark == benchmark for each in attempts[key]]


def value(done, benchmark):
    return next(each["value"] for each in done.standing if each["benchmark"] == benchmark)


def ask(query):
    argv = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(argv, text=True).strip()
