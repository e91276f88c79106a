"""The host's checks, beyond the one fault each of test_faults.py."""

import pytest
from support.static_suite import roce, run


@pytest.mark.parametrize("expect", [{}, {"dimms": 32, "memory_gib": 2048}])
def test_a_missing_dimm_shows_in_the_count_and_in_the_size(expect):
    failed = run(roce(expect=expect), "dimm-missing@gpu02").failed
    causes = {check: cause for check, (cause, _) in failed.items()}
    assert causes == dict.fromkeys(["test_dimms[gpu02]", "test_memory_size[gpu02]"], "dimm-missing")


def test_without_root_the_size_still_shows_it():
    failed = run(roce(), "dimm-missing@gpu02", "sudo-missing@gpu02").failed
    assert list(failed) == ["test_memory_size[gpu02]"]


def test_a_node_that_has_more_than_the_others_is_not_accused():
    assert run(roce(), "dimm-missing@gpu[02-04]", "nvme-missing@gpu[02-04]").failed == {}


@pytest.mark.parametrize("cause", ["machine-check", "memory-errors", "hca-health", "nvme-reset"])
def test_an_error_before_the_window_is_not_held_against_the_node(cause):
    assert run(roce(2), f"{cause}@gpu02:hours_ago=30").failed == {}
