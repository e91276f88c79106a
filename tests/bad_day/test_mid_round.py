"""Nodes and tools that fail while a benchmark runs."""

from support.loopback_cluster import TOOLS


def test_nodes_that_die_hang_or_fall_silent(new_cluster, start_to_mid_round):
    cluster = new_cluster(10)
    cluster.boot()
    run = start_to_mid_round(cluster)

    cluster["node1"].power_off()
    cluster["node4"].freeze()
    cluster["node7"].unplug()
    cluster.release("ib_read_bw")
    run.expect_exit(10)

    lost = {name: ["node-unreachable"] for name in ("node1", "node4", "node7")}
    assert run.causes() == lost
    assert run.outcomes("test_write") == {"passed": 10}
    assert run.outcomes("test_read", of=lost) == {"not_checked": 6}
    assert run.outcomes("test_read", apart_from=lost) == {"passed": 4}
    assert run.green_files() == []
    cluster["node4"].thaw()
    cluster.expect_left_as_found()


def test_tools_that_hang_flood_or_print_rubbish(new_cluster, start):
    cluster = new_cluster(10)
    answers_queries = f'[ "$1" = -d ] || exec {TOOLS}/ib_write_bw "$@"\n'
    cluster["node1"].replace_tool("ib_write_bw", "trap '' TERM; sleep 600 & wait")
    cluster["node4"].replace_tool("ib_write_bw", answers_queries + "exec yes")
    cluster["node7"].replace_tool("ib_write_bw", answers_queries + r"printf '\377\0\033[2J\300<b>\n'")
    cluster.boot()

    run = start(cluster, "-k", "test_bandwidth and test_write").expect_exit(10)

    broken = ["node1", "node4", "node7"]
    assert run.causes().keys() == set(broken)
    for reason in "did not finish (timeout)", "flooded its output", "without a whole result table":
        assert reason in run.output
    assert run.outcomes(of=broken) == {"not_checked": 6}
    assert run.outcomes(apart_from=broken) == {"passed": 4}
    assert run.green_files() == []
    cluster.expect_left_as_found()
