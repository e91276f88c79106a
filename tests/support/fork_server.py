"""Starts the real `railcheck` command by forking a process that has already imported it.

Run as a script. Each line of input asks for one command, and is answered with its exit code.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import sys

import railcheck
from railcheck.cli.app import main
from railcheck.report import pages

TIMEOUT_S = 600


def preload():
    for module in pkgutil.walk_packages(railcheck.__path__, "railcheck."):
        if not module.name.startswith("railcheck.remote.runner"):  # That runs on the nodes.
            importlib.import_module(module.name)
    templates = pages._environment()
    for name in templates.list_templates():
        templates.get_template(name)
    gc.freeze()


def become(argv, cwd, env, output):
    """Take on what exec would have given a new process."""
    with open(os.devnull) as nothing, open(output, "a") as file:
        for source, target in (nothing, 0), (file, 1), (file, 2):
            os.dup2(source.fileno(), target)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, sys.path[0] = argv, os.path.dirname(argv[0])
    signal.alarm(TIMEOUT_S)


if __name__ == "__main__":
    preload()
    while request := sys.stdin.buffer.readline():
        if not (child := os.fork()):
            become(**json.loads(request))
            sys.exit(main())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
