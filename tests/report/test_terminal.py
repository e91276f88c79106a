import io
import re
from datetime import date
from pathlib import Path

from report import samples
from rich.console import Console

from railcheck.judge.subject import Subject
from railcheck.report import terminal
from railcheck.report.results import WaiverUse


def summary(results, width=200):
    output = io.StringIO()
    terminal.summary(results, Path("reports/run"), Console(file=output, width=width, color_system=None))
    return output.getvalue()


def test_the_finding_leads_and_the_report_comes_last():
    lines = summary(samples.downtrained()).strip().splitlines()
    assert lines[:2] == ["Findings", "1. PCIe link trained down: gpu03 mlx5_4 (confirmed, hardware)"]
    for fact in (
        "PCIe Slot 36",
        "MT230002X004",
        "at x4",
        "Reseat",
        "sudo lspci",
        "run/rma/gpu03-mlx5_4.zip",
    ):
        assert fact in "\n".join(lines[2:8])
    assert lines[-3:] == [
        "REJECTED pod-a: 325 passed, 8 failed",
        "Usable nodes: gpu[01-02,04-08]",
        "Report: reports/run/index.html",
    ]


def test_a_healthy_run_prints_only_its_verdict():
    assert summary(samples.run()).split("\n")[1:3] == ["Verdict", "ACCEPTED pod-a: 333 passed"]


def test_equal_failures_fold_into_ranges_of_nodes_and_numbers():
    results = samples.run()
    for node, mtu in (("gpu01", 1500), ("gpu02", 900), ("gpu03", 2000)):
        message = f"MTU of {node} is {mtu}, not 4200."
        results.checks.append(samples.check("test_mtu", [Subject(node, "mlx5_1")], "failed", message=message))
    results.checks.append(samples.check("test_mtu", [Subject("gpu08")], "failed", message="no interface"))
    assert [line.strip() for line in summary(results).splitlines() if "test_mtu" in line] == [
        "FAILED test_mtu x3 gpu[01-03] mlx5_1: MTU of gpu[01-03] is 900..2000, not 4200.",
        "FAILED test_mtu gpu08: no interface",
    ]


def test_a_dead_node_costs_one_message():
    output = summary(samples.with_dead_node(samples.run()))
    assert output.count("no answer on port 22") == 1
    assert [line.strip() for line in output.splitlines() if "NOT CHECKED" in line] == [
        "NOT CHECKED 75 checks (finding 1)"
    ]


def test_an_unexplained_finding_does_not_hide_its_checks_messages():
    results = samples.downtrained()
    results.findings[0].cause = "unexplained"
    assert "under the limit of 360" in summary(results)


def test_what_qualifies_a_pass_is_shown():
    results = samples.run()
    results.simulated = results.partial = True
    results.interrupted = "Ctrl-C"
    results.checks[0].notes = ["passed on retest"]
    results.nodes[1].undeclared_active_ports = ["mlx5_9"]
    waiver = {"nodes": None, "hca": None, "reason": "on order", "owner": "ops", "expires": date(2026, 1, 31)}
    results.waivers = [
        WaiverUse(check=f"test_{s}", state=s, checks=0, **waiver) for s in ("expired", "unused")
    ]
    output = summary(results)
    for fact in (
        "SIMULATED",
        "PARTIAL",
        "Ctrl-C",
        "passed on retest",
        "gpu02 mlx5_9",
        "expired on 2026-01-31",
    ):
        assert fact in output
    assert "test_unused: unused" in output


def test_the_length_is_bounded_when_a_large_cluster_fails_everywhere():
    ports = [Subject(f"gpu{index:04}", "mlx5_0") for index in range(1, 1025, 2)]
    results = samples.run(1024, rails=1, speeds=dict.fromkeys(ports, 0.5), benchmarks=["write"])
    assert len(summary(samples.diagnosed(results, *ports), width=100).splitlines()) < 120


def test_text_from_nodes_is_not_markup_or_control():
    output = summary(samples.hostile(), width=1000)
    assert "[bold]x[/red]:smile:\\x1b[2J" in output
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^key=", output, re.MULTILINE)


def skipped(name, reason, *nodes, **fields):
    return samples.check(name, list(map(Subject, nodes)), "not_applicable", message=reason, **fields)


def test_all_that_did_not_run_has_its_reason_once():
    results = samples.run()
    results.checks += [skipped(f"test_{name}", "the inventory has one node") for name in "abcde"]
    results.checks += [
        skipped("test_acs", "out of scope: the host's business", node, out_of_scope=True)
        for node in ("gpu01", "gpu02")
    ]
    assert summary(results).split("\n")[1:5] == [
        "Did not run",
        "  test_acs on gpu[01-02]: out of scope: the host's business",
        "  test_a, test_b, test_c and 2 more: the inventory has one node",
        "",
    ]


def test_a_run_in_which_nothing_applies_says_so():
    results = samples.run()
    results.checks.append(skipped("test_node", "a collective needs two GPUs"))
    assert "nothing was tested" not in summary(results)
    del results.checks[:-1]
    assert "nothing was tested" in summary(results)
