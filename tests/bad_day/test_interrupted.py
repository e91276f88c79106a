"""A controller that is stopped in the middle of a round, and the run that resumes it."""

import os
import signal

import pytest


def expect_orderly_stop(run, cluster):
    run.expect_exit(2)
    assert run.results["verdict"] == "incomplete"
    assert run.outcomes("test_write") == {"passed": 4}
    assert run.outcomes("test_read") == {"not_checked": 4}
    assert run.green_files() == []
    cluster.expect_left_as_found()


@pytest.mark.parametrize(
    ("number", "arguments"),
    [(signal.SIGINT, []), (signal.SIGTERM, []), (signal.SIGINT, ["-n", "2"])],
    ids=["ctrl-c", "sigterm", "ctrl-c-with-workers"],
)
def test_signal_to_the_process_group(cluster, start_to_mid_round, number, arguments):
    run = start_to_mid_round(cluster, *arguments)

    os.killpg(run.process.pid, number)

    expect_orderly_stop(run, cluster)
    assert number.name in run.output


def test_terminal_that_goes_away(cluster, start_to_mid_round):
    window, terminal = os.openpty()
    # Opening the terminal makes it the controlling one, so the kernel itself sends the first SIGHUP.
    run = start_to_mid_round(cluster, terminal=terminal, prefix=["sh", "-c", 'exec "$@" <"$(tty)"', "sh"])
    os.close(terminal)

    os.close(window)
    run.wait_for(lambda: cluster["node1"].tools_running() == cluster["node1"].bystanders)
    run.process.send_signal(signal.SIGHUP)  # As the login shell does.

    expect_orderly_stop(run, cluster)
    assert "SIGHUP" in run.results["interrupted"]


def test_interrupted_run_is_not_green_even_if_every_check_passed(new_cluster, start):
    cluster = new_cluster(2)
    # The kernel log is read again after the last benchmark.
    script = "[ -s /run/node/started ] && touch /run/node/waiting && exec sleep 600"
    cluster["node1"].replace_tool("dmesg", script)
    cluster.boot()
    run = start(cluster, "-k", "test_bandwidth and test_write")
    run.wait_for((cluster["node1"].folder / "waiting").exists)

    run.process.terminate()

    assert run.expect_exit(2).outcomes() == {"passed": 2}
    assert run.green_files() == []


def test_kill_9_and_resume(cluster, start, start_to_mid_round, tmp_path):
    yesterdays = tmp_path / "junit.xml"
    yesterdays.write_text('<testsuites><testsuite failures="0" errors="0"/></testsuites>')
    killed = start_to_mid_round(cluster, f"--junitxml={yesterdays}")

    killed.process.kill()

    killed.expect_exit(-signal.SIGKILL)
    assert killed.green_files(yesterdays) == []
    cluster.expect_left_as_found()
    cluster.release("ib_read_bw")
    before = cluster.started()
    resumed = start(cluster, f"--resume={killed.report_dir}").expect_exit(0)
    assert cluster.started() - before == {"ib_read_bw": 4}
    assert resumed.outcomes() == {"passed": 8}


def test_resume_measures_a_rebooted_node_again(cluster, start, start_to_mid_round):
    stopped = start_to_mid_round(cluster)
    stopped.process.terminate()
    stopped.expect_exit(2)
    cluster.release("ib_read_bw")
    cluster["node1"].power_off()
    while_down = start(cluster, f"--resume={stopped.report_dir}").expect_exit(10)
    cluster["node1"].boot()
    before = cluster.started()

    start(cluster, f"--resume={while_down.report_dir}").expect_exit(0)

    assert cluster.started() - before == {"ib_write_bw": 2, "ib_read_bw": 2}


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGTERM, 2), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_resume_that_is_itself_stopped_keeps_what_it_was_given(
    cluster, start, start_to_mid_round, number, exit_code
):
    first = start_to_mid_round(cluster)
    first.process.terminate()
    first.expect_exit(2)
    second = start(cluster, f"--resume={first.report_dir}")
    second.wait_for(lambda: cluster.started()["ib_read_bw"] == 4)

    second.process.send_signal(number)

    assert second.expect_exit(exit_code).green_files() == []
    cluster.expect_left_as_found()
    cluster.release("ib_read_bw")
    before = cluster.started()
    assert start(cluster, f"--resume={second.report_dir}").expect_exit(0).outcomes() == {"passed": 8}
    assert cluster.started() - before == {"ib_read_bw": 4}
