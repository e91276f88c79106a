"""NCCL without MPI, tools in an image, and virtual machines, on the simulator."""

from zipfile import ZipFile

import pytest
from support.lean_run import lean_run
from support.reading_results import causes_and_places
from support.rehearsal import write_inventory
from support.runs import run as run_command

from railcheck.inventory.load import load
from railcheck.inventory.model import InventoryError

ALL = "gpu[01-06]"
BARE_HOSTS = [f"tool-missing@{ALL}:tool={tool}" for tool in ("mpirun", "nccl-tests")]
NO_TOOLS = [*BARE_HOSTS, f"tool-missing@{ALL}", f"tool-missing@{ALL}:tool=libnccl"]
DIRECT = {"nccl": {"launcher": "direct"}}
PODS = {"transport": {"kubernetes": {"image": "tools:1"}}, "nccl": {}}
GUESTS = f"vm-hides-pcie-state@{ALL}"


def container(runtime, nccl=None, **keys):
    return {"container": {"runtime": runtime, "image": "tools:1", **keys}, "nccl": nccl or {}}


@pytest.fixture
def run(tmp_path):
    def run(*faults, arguments=(), name="run", **keys):
        path = write_inventory(tmp_path, 6, **{"expect": {"gpus": 2}} | keys)
        return lean_run(
            path, tmp_path / name, ["--simulate", *(f"--fault={each}" for each in faults), *arguments]
        )

    return run


def test_a_cluster_with_neither_mpi_nor_nccl_tests_is_accepted(run):
    results = run(*BARE_HOSTS, **DIRECT)
    assert results.verdict == "accepted"
    assert results.coverage.collectives_by == ["railcheck direct"]
    assert {each.benchmark for each in results.measurements if each.suite == "nccl"} >= {
        "alltoall",
        "all_gather",
    }


@pytest.mark.parametrize(
    ("fault", "cause", "where"),
    [
        ("rank-lost@gpu03/gpu1", "rank-lost", "gpu03 GPU 1"),
        ("socket-fallback-no-devices@gpu03", "socket-fallback-no-devices", "gpu03"),
        ("nccl-hca-staged@gpu03/mlx5_1", "nccl-hca-staged", "gpu03 mlx5_1"),
        ("nccl-wrong-values@gpu03", "nccl-wrong-values", "gpu03"),
        ("nccl-node-slow@gpu03", "nccl-node-slow", "gpu03"),
        ("nvlink-slow@gpu03", "nvlink-slow", "gpu03"),
        ("hca-slow@gpu03/mlx5_1", "hca-slow", "gpu03 mlx5_1"),
        ("memlock-limit@gpu03", "memlock-limit", "gpu03"),
        ("fabric-manager-not-running@gpu03", "fabric-manager-not-running", "gpu03"),
        ("gpus-hidden-from-jobs@gpu03/gpu1", "gpus-hidden", "gpu03"),
        ("node-unreachable@gpu03", "node-unreachable", "gpu03"),
        (f"tool-missing@{ALL}:tool=libnccl", "tool-missing", ALL),
        (f"mpi-cannot-connect@{ALL}", "ranks-cannot-connect", ALL),
    ],
)
def test_under_direct_a_fault_is_one_finding(run, fault, cause, where):
    assert causes_and_places(run(fault, **DIRECT)) == [(cause, where)]


def test_figures_are_compared_only_with_those_of_the_same_program(run, tmp_path):
    run(name="before")
    baseline, slower = [f"--baseline={tmp_path / 'before'}"], f"nccl-node-slow@{ALL}:factor=0.87"
    assert run(slower, arguments=baseline, name="same").verdict == "rejected"
    assert run(slower, arguments=baseline, **DIRECT).verdict == "accepted"


def test_another_program_or_image_is_measured_anew(run, tmp_path):
    run(name="before")
    resume = [f"--resume={tmp_path / 'before'}"]
    for name, keys, suites in (
        ("direct", DIRECT, {"nccl"}),
        ("image", container("podman"), {"nccl", "rdma"}),
    ):
        results = run(arguments=resume, name=name, **keys)
        assert {each.suite for each in results.measurements if each.run is None} == suites


@pytest.mark.parametrize(
    "keys",
    [
        *map(container, ("docker", "podman", "apptainer", "enroot")),
        container("enroot", {"launcher": "slurm", "bin_dir": "/opt/nccl-tests/build"}),
        PODS,
    ],
)
def test_hosts_with_only_a_driver_are_accepted_through_an_image(run, keys):
    results = run(*NO_TOOLS, f"gpu-operator@{ALL}", expect={"gpus": 2, "nccl": "2.21.5"}, **keys)
    assert (results.verdict, causes_and_places(results)) == ("accepted", [])
    has_digest = "transport" in keys or keys["container"]["runtime"] in ("docker", "podman")
    assert results.nodes[0].software.get("image", "").startswith("sha256:") == has_digest


def test_the_hosts_mpirun_starts_nccl_tests_in_apptainer(run):
    results = run(f"tool-missing@{ALL}:tool=nccl-tests", **container("apptainer", {"bin_dir": "/opt/build"}))
    assert (results.verdict, results.coverage.collectives_by) == ("accepted", ["nccl-tests"])


@pytest.mark.parametrize("runtime", ["docker", "podman", "apptainer", "enroot"])
@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        (f"container-image-missing@{ALL}", "container-image-missing", "does not have the image tools:1"),
        (f"container-denied@{ALL}", "container-denied", "refuses this login"),
        (f"tool-missing@{ALL}:in=image", "tool-missing", "the image has no ib_write_bw; add perftest"),
    ],
)
def test_what_keeps_a_container_from_working_is_one_finding(run, runtime, fault, cause, words):
    results = run(fault, arguments=["-k", "not test_burn"], **container(runtime))
    assert (results.verdict, causes_and_places(results)) == ("incomplete", [(cause, ALL)])
    assert words in results.findings[0].evidence[0]


def test_an_image_is_pulled_and_root_is_used_only_when_asked(run):
    faults = f"container-image-missing@{ALL}", f"container-denied@{ALL}"
    assert (
        run(*faults, arguments=["-m", "rdma"], **container("docker", pull=True, sudo=True)).verdict
        == "accepted"
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (container("docker", {"launcher": "mpirun"}), "nccl.launcher: direct, or use Slurm's pyxis"),
        (container("podman", {"bin_dir": "/opt/build"}), "mpirun cannot start ranks inside podman"),
        (container("docker") | PODS, "the pods already run"),
        (container("apptainer", image="docker://tools"), "apptainer would pull this"),
        (container("docker", image="--privileged"), "container.image"),
        (PODS | {"nccl": {"launcher": "mpirun"}}, "cannot start ranks in the pods"),
        ({"transport": {"kubernetes": {}}}, "image"),
        ({"nccl": {"launcher": "direct", "osu_bw": "osu_bw"}}, "osu_bw needs MPI"),
        ({"fabric": {"rails": [{"hca": "mlx5_0", "cpus": "7-0"}]}}, "not a list of CPUs"),
    ],
)
def test_what_cannot_work_is_refused_before_any_load(tmp_path, keys, words):
    with pytest.raises(InventoryError, match=words):
        load(write_inventory(tmp_path, **keys))


def test_gpus_that_another_pod_holds_make_the_node_busy(run):
    results = run("gpus-held-by-pod@gpu03", **PODS)
    assert causes_and_places(results) == [("node-busy", "gpu03")]
    assert not any(each.subjects[0].node == "gpu03" for each in results.measurements)


@pytest.mark.parametrize(
    ("tool", "way_out"),
    [("perftest", "`container`"), ("mpirun", "launcher: direct"), ("nccl-tests", "launcher: direct")],
)
def test_a_missing_tool_comes_with_its_way_out(run, tool, way_out):
    [finding] = run(f"tool-missing@{ALL}:tool={tool}").findings
    assert way_out in finding.evidence[0]


def test_healthy_virtual_machines_are_accepted_and_say_what_they_cannot_see(tmp_path):
    path = write_inventory(tmp_path, 6, 8, virtual_machines=True, fabric={"traffic_class": 106})
    blind = [
        f"--fault=tool-missing@{ALL}:tool={tool}" for tool in ("mlxlink", "mstlink", "mlnx_qos", "lldpctl")
    ]
    done = run_command(path, "-m", "fabric or rdma", f"--fault={GUESTS}", *blind)
    [term] = [each["text"] for each in done.results["loose_terms"] if each["kind"] == "out_of_scope"]
    assert done.exit_code == 0
    assert all(name in term for name in ("test_pcie_link", "test_acs", "test_link_quality", "test_qos"))
    assert not any(
        '"status": "broken"' in path.read_text() or '"status": "failed"' in path.read_text()
        for path in done.folder.glob("allure-results/*-result.json")
    )


@pytest.mark.parametrize(
    ("faults", "finding"),
    [
        ([GUESTS, "hca-slow@gpu03/mlx5_1"], ("hca-slow", "gpu03 mlx5_1")),
        ([GUESTS, "dirty-optics@gpu03/mlx5_1"], ("dirty-optics", "gpu03 mlx5_1")),
        ([GUESTS, "tool-missing@gpu03:tool=dmesg"], ("tool-missing", "gpu03")),
        (["vm-hides-pcie-state@gpu01", "tool-missing@gpu03:tool=lspci"], ("tool-missing", "gpu03")),
    ],
)
def test_the_key_excuses_only_what_a_guest_cannot_see(run, faults, finding):
    assert causes_and_places(run(*faults, virtual_machines=True)) == [finding]


def test_a_guest_that_runs_far_from_its_card_is_told_to_name_the_cpus(run):
    def on_rails(name, **cpus):
        rails = [
            {"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/16", "gpu": n} | cpus
            for n in (6, 7)
        ]
        keys = {"fabric": {"rails": rails}, "expect": {}, "virtual_machines": True}
        return run(f"{GUESTS}:placement=first", arguments=["-k", "test_bandwidth"], name=name, **keys)

    assert "`cpus`" in on_rails("far").findings[0].advice
    assert on_rails("near", cpus="56-111").verdict == "accepted"


def test_the_bundle_of_a_direct_job_holds_its_program(tmp_path):
    path = write_inventory(tmp_path, 3, expect={"gpus": 2}, **container("docker"))
    done = run_command(path, "--fault=nvlink-slow@gpu02")
    with ZipFile(done.folder / done.bundles[0]) as bundle:
        [script] = [bundle.read(name).decode() for name in bundle.namelist() if name.endswith("reproduce.sh")]
    assert "docker run" in script
    assert "< files/all_reduce-input.txt" in script
    assert "NCCL measured by railcheck direct" in done.page
