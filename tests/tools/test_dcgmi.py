import json

import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, dcgmi
from railcheck.tools.dcgmi import Diagnostic, Failure


def output(top, *tests, **extra):
    return json.dumps({top: {"test_categories": [{"category": "Hardware", "tests": tests}], **extra}})


@pytest.mark.parametrize(
    ("name", "passed"),
    [
        ("4.2.3-level1-software-fail", ()),
        ("4.5.2-level2-software-fail-others-pass", ("memory", "pcie")),
        ("4.5.2-level2-software-fail-others-skip", ()),
    ],
)
def test_version_4(name, passed):
    diagnostic = dcgmi.parse(corpus(f"dcgmi-diag/{name}.json"))
    (failure,) = diagnostic.failures
    assert (diagnostic.passed, failure.test, failure.gpu) == (passed, "software", 0)
    assert failure.message.startswith("Persistence Mode: Persistence mode for GPU 0 is disabled.")


@pytest.mark.parametrize(
    ("result", "gpus"),
    [
        ({"gpu_ids": "0,3", "warnings": [{"warning": "bad"}]}, [0, 3]),
        ({"gpu_id": 0, "warnings": "bad"}, [0]),
        ({"warnings": [{"warnings": "bad"}]}, [None]),
    ],
)
def test_version_3(result, gpus):
    text = output("DCGM GPU Diagnostic", {"name": "PCIe", "results": [{"status": "Fail", **result}]})
    assert dcgmi.parse(text).failures == tuple(Failure("PCIe", gpu, "bad") for gpu in gpus)


def test_a_failure_that_only_the_summary_has():
    test = {"name": "software", "results": [{"status": "Pass"}], "test_summary": {"status": "Fail"}}
    assert dcgmi.parse(output("DCGM Diagnostic", test)) == Diagnostic((), (Failure("software", None, ""),))


def test_only_skips_prove_nothing():
    with pytest.raises(Unreadable, match="passed no test"):
        dcgmi.parse(output("DCGM Diagnostic", {"name": "memory", "results": [{"status": "Skip"}]}))


def test_a_run_that_broke_off_does_not_pass():
    test = {"name": "memory", "results": [{"status": "Pass"}]}
    assert dcgmi.parse(output("DCGM Diagnostic", test)) == Diagnostic(("memory",), ())
    with pytest.raises(Unreadable, match="timed out"):
        dcgmi.parse(output("DCGM Diagnostic", test, runtime_error="timed out"))


def test_persistence_mode_is_a_setting_and_skips_are_kept():
    diagnostic = dcgmi.parse(corpus("dcgmi-diag/4.5.2-level2-software-fail-others-skip.json"))
    assert [failure.is_setting for failure in diagnostic.failures] == [True]
    assert [(each.test, each.is_usual) for each in diagnostic.unproven] == [
        ("memory", False),
        ("pcie", False),
    ]


@pytest.mark.parametrize(
    ("name", "ids", "is_setting"),
    [
        ("software", [29], True),
        ("software", [29, 80], False),
        ("software", [], False),
        ("Denylist", [], True),
    ],
)
def test_a_failure_is_a_setting_only_if_all_of_it_is(name, ids, is_setting):
    result = {"status": "Fail", "warnings": [{"error_id": each, "warning": "bad"} for each in ids]}
    (failure,) = dcgmi.parse(output("DCGM Diagnostic", {"name": name, "results": [result]})).failures
    assert failure.is_setting is is_setting
