"""Nuisances that must change nothing, and the other transports."""

from support.loopback_cluster import TOOLS

FIRST_PERFTEST_PORT = 18515


def test_nuisances_change_nothing(new_cluster, start):
    cluster = new_cluster(12)  # More than the 10 logins at which a default sshd starts to drop them.
    jump = cluster.add_host("jump")
    cluster.document["ssh"]["jump"] = jump.address
    (cluster["node1"].folder / "banner").write_text("Authorised users only\n" * 50)
    cluster["node1"].configure_sshd("Banner /run/node/banner")
    cluster["node2"].set_profile(r"seq 20000; seq 20000 >&2; printf '\377\033[1m no newline'")
    cluster["node3"].replace_tool("ib_write_bw", rf'printf "\377\376\n"; exec {TOOLS}/ib_write_bw "$@"')
    cluster["node4"].replace_tool("dmidecode", "exec yes")
    cluster.boot()
    cluster["node5"].start_bystander(FIRST_PERFTEST_PORT)

    run = start(cluster, "-m", "rdma", prefix=["prlimit", "--nofile=40:"]).expect_exit(0)

    assert (run.results["verdict"], run.results["findings"]) == ("accepted", [])
    assert cluster.started() == {"ib_write_bw": 12, "ib_read_bw": 12, "ib_write_lat": 12}
    assert run.green_files() == ["junit.xml", "tests.html", "index.html", "results.json"]
    cluster.expect_left_as_found()


def test_command_transport_through_a_jump_host_with_default_max_startups(new_cluster, start):
    cluster = new_cluster(16)
    jump = cluster.add_host("jump")
    ssh = ["ssh", "-F", str(cluster.ssh_config), "-J", jump.address, "{address}"]
    cluster.document["transport"] = {"command": ssh}
    cluster.boot()

    run = start(cluster, "-k", "test_bandwidth and test_write").expect_exit(0)

    assert run.outcomes() == {"passed": 16}
    cluster.expect_left_as_found()


def test_run_outlives_the_reader_of_its_output(cluster, start):
    through_head = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "bash"]

    run = start(cluster, "-k", "test_bandwidth and test_write", prefix=through_head).expect_exit(0)

    assert run.outcomes() == {"passed": 4}


def test_local_transport(new_cluster, start):
    cluster = new_cluster(1)
    cluster.document |= {"transport": "local", "path": [TOOLS]}
    cluster.boot()

    run = start(cluster, "-k", "test_links", host=cluster["node1"].inside).expect_exit(0)

    assert run.outcomes("test_link_quality") == {"passed": 1}
    assert "Accepted publickey" not in (cluster["node1"].folder / "sshd.log").read_text()
    cluster.expect_left_as_found()
