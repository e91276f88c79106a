"""Loaded by --railcheck: adds the options, and sets up the run's plugins. PYTEST_DONT_REWRITE"""

from pathlib import Path

import pytest

from railcheck.diagnose.waivers import current_waivers
from railcheck.measure.store import EvidenceError
from railcheck.plugin.allure_files import AllureFilter
from railcheck.plugin.cluster_run import ClusterRun
from railcheck.plugin.collection import Collector
from railcheck.plugin.controller import Controller
from railcheck.plugin.display import Display
from railcheck.plugin.fixtures import EVIDENCE, Evidence
from railcheck.plugin.held_failures import HeldFailures
from railcheck.plugin.options import OPTIONS
from railcheck.plugin.outcomes import Outcomes
from railcheck.plugin.settings import Settings, settings_from
from railcheck.plugin.xdist import Distribution, Worker
from railcheck.suite_files import suites_root

pytest_plugins = ["railcheck.plugin.fixtures", "railcheck.plugin.outputs"]

_REPORTING_PLUGINS = ("terminal", "junitxml", "html", "metadata", "allure_pytest")
_MARKERS = (
    "fabric: only reads and pings, but for DCGM where dcgm_level is set",
    "gpu: loads the GPUs of each node by themselves",
    "rdma: runs perftest",
    "nccl: runs nccl-tests or MPI",
    "site: a site's own check",
    "only(*traits): applies only where the inventory has these traits",
    "other_hcas: `port` also takes the ports under other_hcas",
    "probe(name): needs a ping, or the InfiniBand fabric's discovery or switch counters",
    "measures(benchmark, fleet=False): `measurement` holds its results",
    "loads(benchmark, gpus_working=False): `load` tells what it did to the node or port",
    "reads(*reads): `node.read` and `port.read` give what these commands say",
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
            f"pytest took {config.rootpath} for its root, which would change the test ids. Use "
            "`railcheck run FILE`. pytest itself works only in a checkout installed with `pip install -e`, "
            "and with every option written with `=`, as in --railcheck=FILE."
        )
    _refuse_what_spoils_reports(config)
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    settings = settings_from(config.option)
    option, worker_input = config.option, getattr(config, "workerinput", None)
    only_lists = option.collectonly or option.setupplan or option.showfixtures or option.markers
    display = cluster_run = None
    if worker_input and settings.scope.idle and not settings.rejudge:
        settings = settings.without(worker_input["railcheck_left_alone"], worker_input["railcheck_job_id"])
    elif not (worker_input or only_lists):
        display = Display(config)
        cluster_run = _open_cluster(config, settings, display)
        if settings.scope.idle and not settings.rejudge:
            settings = cluster_run.narrow_to_idle()
    collector = Collector(config, settings)
    held = HeldFailures(config)
    plugins: list[object] = [collector, Outcomes(settings)]
    if current_waivers(settings.inventory):
        plugins.append(held)
    if worker_input:
        folder, plans = Path(worker_input["railcheck_folder"]), Path(worker_input["railcheck_plans"])
        config.stash[EVIDENCE] = Evidence(settings, folder=folder)
        plugins += [Worker(collector, plans), AllureFilter(config, settings, folder)]
    else:
        config.stash[EVIDENCE] = Evidence(settings)
        if display and cluster_run:
            controller = Controller(config, settings, collector, held, display, cluster_run)
            plugins += [controller, Distribution(config, controller)]
        else:
            option.allure_report_dir = None  # --setup-plan would report every check as passed.
    for plugin in plugins:
        config.pluginmanager.register(plugin)


def _open_cluster(config: pytest.Config, settings: Settings, display: Display) -> ClusterRun:
    try:
        cluster_run = ClusterRun(settings, display.progress)
    except (ValueError, EvidenceError) as error:
        raise pytest.UsageError(str(error)) from None
    config.add_cleanup(cluster_run.close)
    return cluster_run


def _refuse_what_spoils_reports(config: pytest.Config) -> None:
    for plugin in _REPORTING_PLUGINS:
        if config.pluginmanager.is_blocked(plugin):
            raise pytest.UsageError(f"-p no:{plugin}: railcheck writes its reports through that plugin")
    if config.option.setuponly and not config.option.setupplan:
        raise pytest.UsageError("--setup-only would load the cluster and judge nothing; try --setup-plan")
    if config.getoption("dist", None) == "each":
        raise pytest.UsageError("--dist=each would report every check once for each worker; leave it out")
