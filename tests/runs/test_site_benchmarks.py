"""The manual's examples of a site's own benchmarks. The one with fio runs in the lab."""

import re
import zipfile

import pytest
from support.rehearsal import write_inventory
from support.runs import command, run
from support.shared import CHECKOUT

FIO, HOST_COPY, CONTRACT = re.findall(
    r"```python\n(.*?)```", (CHECKOUT / "docs/site-benchmarks.md").read_text(), re.DOTALL
)
SLOW_GPU = "--fault=host-copy-slow@gpu02/gpu1"
FINDING = ("copy-below-contract", "confirmed", "gpu02 GPU 1")


def site(folder, source):
    (folder / "test_site.py").write_text(source)
    return write_inventory(folder, 3, site_checks=["test_site.py"], expect={"gpus": 2})


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    return site(tmp_path_factory.mktemp("site"), HOST_COPY)


@pytest.fixture(scope="module")
def healthy(inventory):
    return run(inventory, "-m", "site")


@pytest.fixture(scope="module")
def slow(inventory):
    return run(inventory, "-m", "site", SLOW_GPU)


def test_each_gpu_is_measured_once(healthy):
    ids = [f"site/test_site.py::test_host_copy[gpu0{node}-gpu{gpu}]" for node in (1, 2, 3) for gpu in (0, 1)]
    assert healthy.outcomes == dict.fromkeys(ids, "passed")
    assert (healthy.measured("scheduled"), healthy.measured("retest")) == ({"host_copy": 6}, {})


def test_a_slow_gpu_is_retested_named_and_drawn(slow):
    assert (slow.findings, slow.measured("retest")) == ([FINDING], {"host_copy": 1})
    assert slow.results["findings"][0]["advice"] == "Reseat it."
    heat_maps = (slow.folder / "index.html").read_text().partition('id="heat-maps"')[2]
    assert "host to GPU bandwidth, GB/s" in heat_maps.lower().replace("gpu", "GPU").replace("gb/", "GB/")


def test_a_slow_gpu_gets_a_bundle_with_its_output(slow):
    [name] = slow.bundles
    with zipfile.ZipFile(slow.folder / name) as bundle:
        assert any(b"SUM host_to_device_memcpy_ce 27" in bundle.read(each) for each in bundle.namelist())


def test_compare_names_the_gpu(healthy, slow):
    done = command("compare", healthy.folder, slow.folder, cwd=slow.folder)
    assert done.returncode == 1
    assert re.search(
        r"host to GPU bandwidth.*gpu02 GPU 1|gpu02 GPU 1.*host to GPU bandwidth", done.stdout, re.S
    )


def test_the_baseline_catches_what_the_limit_allows(inventory, healthy):
    done = run(inventory, "-m", "site", f"{SLOW_GPU}:factor=0.8", f"--baseline={healthy.folder}")
    assert done.findings == [FINDING]


def test_workers_change_nothing(inventory, slow):
    done = run(inventory, "-m", "site", SLOW_GPU, "-n", "2")
    assert (done.outcomes, done.findings) == (slow.outcomes, slow.findings)


def test_a_stored_run_is_judged_again(inventory, slow):
    done = run(inventory, f"--rejudge={slow.folder}")
    assert (done.outcomes, done.findings) == (slow.outcomes, slow.findings)


def test_a_busy_node_is_not_loaded(inventory):
    done = run(inventory, "-m", "site", "--fault=gpu-busy@gpu03/gpu0")
    assert (done.findings, done.measured("scheduled")) == (
        [("node-busy", "confirmed", "gpu03")],
        {"host_copy": 4},
    )


def test_the_manuals_benchmark_takes_at_most_50_lines():
    assert len(FIO.splitlines()) <= 50


def test_a_missing_program_is_not_checked(tmp_path):
    done = run(site(tmp_path, FIO), "-m", "site")
    assert (set(done.outcomes.values()), done.findings[0][0]) == ({"not_checked"}, "tool-missing")


def test_a_contract_figure_is_held_against_a_shipped_measurement(tmp_path):
    done = run(site(tmp_path, CONTRACT), "-m", "site", "--fault=hca-slow@gpu02/mlx5_1:factor=0.95")
    failed = [check["id"] for check in done.checks(outcome="failed")]
    assert len(failed) == 2
    assert all("gpu02" in each and "mlx5_1" in each for each in failed)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"host_copy"', '"write"', "another benchmark is called 'write'"),
        ("measures(HOST_COPY)", "measures('host copy')", "there is no benchmark 'host copy'"),
        ("measures(HOST_COPY)", "measures(HOST_COPY, flet=True)", "argument 'flet'"),
    ],
)
def test_a_mistake_gets_a_message(tmp_path, old, new, said):
    done = run(site(tmp_path, HOST_COPY.replace(old, new)), "-m", "site")
    assert (done.exit_code, said in done.output, "INTERNALERROR" in done.output) == (4, True, False)
