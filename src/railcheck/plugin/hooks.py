"""Loaded by --railcheck: adds the options, and sets up the run's plugins."""

from pathlib import Path

import pytest

from railcheck.plugin.collection import Collector
from railcheck.plugin.controller import Controller
from railcheck.plugin.fixtures import EVIDENCE, Evidence
from railcheck.plugin.options import OPTIONS, suites_root
from railcheck.plugin.outcomes import Outcomes
from railcheck.plugin.settings import settings_from
from railcheck.plugin.xdist import Distribution, Worker

pytest_plugins = ["railcheck.plugin.fixtures"]

_MARKERS = (
    "fabric: only reads and pings",
    "rdma: runs perftest",
    "nccl: runs nccl-tests or MPI",
    "site: a site's own check",
    "only(*traits): applies only where the inventory has these traits",
    "other_hcas: `port` also takes the ports under other_hcas",
    "probe(name): needs a ping, the InfiniBand fabric's discovery, or DCGM's diagnostics",
    "measures(series, fleet=False): `measurement` holds this series' results",
    "loads(series, gpus_working=False): `load` tells what this series did to the node or port",
    "command(*argv, sudo=False, timeout_s=30): `output` holds what this printed on the node",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag, attributes in OPTIONS.items():
        parser.getgroup("railcheck").addoption(flag, **attributes)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or config.option.version:
        return
    if config.rootpath.resolve() != suites_root():
        raise pytest.UsageError(
            f"pytest took {config.rootpath} for its root, which would change the test ids. In a checkout, "
            "write every option with `=`, as in --railcheck=FILE; anywhere else, use `railcheck run FILE`."
        )
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    settings = settings_from(config.option)
    collector = Collector(config, settings)
    plugins: list[object] = [collector, Outcomes(settings.inventory)]
    if worker_input := getattr(config, "workerinput", None):
        config.stash[EVIDENCE] = Evidence(settings, folder=Path(worker_input["railcheck_folder"]))
        plugins.append(Worker(collector, Path(worker_input["railcheck_plans"])))
    else:
        config.stash[EVIDENCE] = Evidence(settings)
        option = config.option
        if not (option.collectonly or option.setupplan or option.showfixtures or option.markers):
            controller = Controller(config, settings, collector)
            plugins += [controller, Distribution(config, controller)]
    for plugin in plugins:
        config.pluginmanager.register(plugin)
