"""Nodes that cannot be used from the start."""

import shutil

from support.sshd import make_key


def test_each_unusable_node_costs_one_finding_and_only_its_own_checks(new_cluster, start):
    cluster = new_cluster(8)
    (cluster["node2"].folder / "authorized_keys").write_text("")
    (cluster["node3"].folder / "host_key").unlink()
    make_key(cluster["node3"].folder / "host_key")
    shutil.copy("/bin/sh", cluster["node4"].folder / "bin")
    cluster["node4"].set_profile("PATH=/run/node/bin")
    cluster.boot()
    cluster["node1"].power_off()

    run = start(cluster, "-k", "test_port_state or (test_bandwidth and test_write)").expect_exit(10)

    lost = {
        "node1": ["node-unreachable"],
        "node2": ["ssh-login-refused"],
        "node3": ["ssh-host-key"],
        "node4": ["python-missing"],
    }
    assert run.causes() == lost
    assert set(run.outcomes(of=lost)) == {"not_checked"}
    assert set(run.outcomes(apart_from=lost)) == {"passed"}
    assert run.output.count("python3 did not start") == 1
    assert run.green_files() == []
    cluster.expect_left_as_found()


def test_sudo_that_wants_a_password_costs_only_the_checks_that_need_root(new_cluster, start):
    cluster = new_cluster(2)
    cluster.document["ssh"]["user"] = "ops"
    cluster["node1"].replace_tool("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    cluster["node2"].replace_tool("sudo", 'shift 2; exec "$@"')
    cluster.boot()

    run = start(cluster, "-k", "test_links or (test_bandwidth and test_write)").expect_exit(10)

    assert run.causes() == {"node1": ["sudo-missing"]}
    assert run.outcomes("test_link_quality", of=["node1"]) == {"not_checked": 1}
    assert run.outcomes("test_link_quality", of=["node2"]) == {"passed": 1}
    assert run.outcomes("test_write") == {"passed": 2}
    assert run.green_files() == []
    cluster.expect_left_as_found()


def test_low_hard_limit_on_open_files_is_named_once(cluster, start):
    run = start(cluster, "-k", "test_port_state", prefix=["prlimit", "--nofile=64"]).expect_exit(10)

    assert run.output.count("hard limit of 64 open files") == 1
    assert run.green_files() == []


def test_second_run_is_refused_and_told_who_holds_the_nodes(cluster, start, start_to_mid_round):
    first = start_to_mid_round(cluster)

    second = start(cluster, "-k", "test_write").expect_exit(10)

    assert second.causes() == {name: ["node-held"] for name in cluster.nodes}
    assert second.output.count(f"process {first.process.pid},") == 1
    assert second.green_files() == []
    cluster.release("ib_read_bw")
    first.expect_exit(0)
    assert cluster.started() == {"ib_write_bw": 4, "ib_read_bw": 4}
    cluster.expect_left_as_found()
