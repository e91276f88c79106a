"""A slice of the seeded sequences that `make bench` plays in full."""

from collections import Counter

import pytest
from support.runs import command
from support.sequences import Week

from railcheck.report.bundle_contents import deserves_bundle
from railcheck.report.run_folder import read_results

SLICE = range(10)


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    return [Week(seed, tmp_path_factory.mktemp("sequence")).play() for seed in SLICE]


def test_no_fault_is_accepted_unnamed_and_no_healthy_part_gets_a_bundle(weeks):
    assert [violation for week in weeks for violation in week.violations] == []


@pytest.mark.parametrize("seed", [1546, 1663, 1909])
def test_a_sequence_in_which_one_fault_hides_or_outlasts_another(tmp_path, seed):
    assert Week(seed, tmp_path).play().violations == []


def test_an_idle_gpus_samples_do_not_replace_those_that_are_carried_over(tmp_path):
    assert Week(1690, tmp_path).play().violations == []


def test_the_sequences_reach_what_the_rules_are_about(weeks):
    counts = sum((week.counts for week in weeks), Counter())
    least = {
        "resume": 10,
        "rejudge": 2,
        "bundles": 4,
        "waived findings": 2,
        "whole acceptances on earlier evidence": 2,
        "whole acceptances with a fault": 1,
    }
    assert {name: counts[name] for name in least if counts[name] < least[name]} == {}


def real_run(inventory, folder, arguments):
    words = [word for each in arguments for word in (each.split("=") if each[1] != "-" else [each])]
    done = command("run", inventory, f"--report-dir={folder}", *words, cwd=folder.parent)
    if done.returncode == pytest.ExitCode.USAGE_ERROR:
        raise pytest.UsageError(done.stdout)
    results = read_results(folder)
    assert [bool(each.bundles) for each in results.findings] == list(map(deserves_bundle, results.findings))
    return results


def gist(results):
    if isinstance(results, str):
        return "refused"
    return (
        (results.verdict, results.partial, results.history[-1].measured),
        {check.id: (check.outcome, check.carried_from) for check in results.checks},
        [(each.headline, each.last_seen) for each in (*results.findings, *results.waived_findings)],
    )


@pytest.mark.parametrize("seed", [4])
def test_the_lean_run_agrees_with_the_real_command(weeks, tmp_path, seed):
    real = Week(seed, tmp_path, real_run).play()
    assert [gist(results) for *_, results in real.log] == [gist(results) for *_, results in weeks[seed].log]
