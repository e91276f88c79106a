"""Real podman and Docker, on hosts that have no perftest."""

import pytest

from lab.guests import wait_until
from lab.rented.conftest import DISK, IMAGE, TENANTS

START = {
    "podman": "true",
    "docker": "setsid dockerd --bridge=none --iptables=false --ip-forward=false "
    ">/tmp/dockerd.log 2>&1 </dev/null &\n"
    "until docker info >/dev/null 2>&1; do sleep 1; done",
}
STOP = {"podman": "true", "docker": "kill $(cat /run/docker.pid)"}


@pytest.fixture(scope="module", params=START)
def runtime(request, on_tenants):
    on_tenants(f"{START[request.param]}\n{request.param} load --quiet --input {DISK}/tools.tar")
    yield request.param
    on_tenants(STOP[request.param])


def keys(runtime, **own):
    return {"nodes": list(TENANTS), "container": {"runtime": runtime, "image": IMAGE, "sudo": True} | own}


def test_hosts_without_perftest_are_accepted(lab, on_tenants, runtime):
    run = lab.railcheck(**keys(runtime))

    assert run.verdict == ("accepted", 0)
    assert run.outcomes("test_write") == ["passed"] * 4
    assert all(node["software"]["image"].startswith("sha256:") for node in run.results["nodes"])
    assert set(on_tenants(f"{runtime} ps --all --quiet").values()) == {""}


def test_no_container_outlives_a_controller_that_is_killed(lab, on_tenants, runtime, kill_under_load):
    assert kill_under_load(lab.inventory(rdma={"duration_s": 300}, **keys(runtime))) < 30
    wait_until(
        lambda: not any(on_tenants(f"{runtime} ps --all --quiet").values()), "the containers to go", 30
    )


def test_a_missing_image_is_one_finding_and_is_not_pulled(lab, runtime):
    run = lab.railcheck("-k", "test_write or test_version", **keys(runtime, image="localhost/absent:1"))

    assert [cause for cause, *_ in run.findings()] == ["container-image-missing"]


def test_a_login_that_may_not_use_the_engine_is_one_finding(lab, runtime):
    run = lab.railcheck("-k", "test_write", **keys(runtime, sudo=False))

    # podman has no daemon to refuse anyone, and shows each user a store of their own.
    causes = {
        "docker": {"container-denied"},
        "podman": {"container-image-missing", "container-failed", "container-denied"},
    }
    [(cause, *_)] = run.findings()
    assert cause in causes[runtime]
