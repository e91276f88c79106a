"""All that makes a verdict say less than it seems to is shown beside it."""

import pytest
from support.rehearsal import write_inventory
from support.runs import run
from support.shared import CHECKOUT

QUICK = ("-k", "test_mtu")
FAILING_SITE_CHECK = "def test_contract(node):\n    assert node.name == 'never'\n"


def small(folder, expect=None, **keys):
    return write_inventory(folder, 3, expect={"gpus": 2} | (expect or {}), **keys)


def with_site_check(folder, source):
    (folder / "test_site.py").write_text(source)
    return small(folder, site_checks=["test_site.py"])


def shows_everywhere(done, said):
    terms = " ".join(term["text"] for term in done.results["loose_terms"])
    texts = (" ".join(done.output.split()), done.page, terms, " ".join(done.signature.statements))
    return all(said in text for text in texts)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"limits": {"rdma_line_rate_pct": None}}, "limits.rdma_line_rate_pct is off; the default is 90"),
        ({"limits": {"nccl_node_busbw": 100}}, "limits.nccl_node_busbw is 100; the default is 430"),
        ({"limits": {"nccl_fabric_busbw": 10}}, "limits.nccl_fabric_busbw is 10; the default is 80"),
        (
            {"limits": {"fleet_tolerance_pct": {"rdma": 30}}},
            "fleet_tolerance_pct.rdma is 30; the default is 5",
        ),
        ({"expect": {"gpudirect": False}}, "expect.gpudirect is false"),
        (
            {"out_of_scope": [{"check": "test_mtu", "nodes": "gpu01", "reason": "later"}]},
            "test_mtu on gpu01 was",
        ),
    ],
)
def test_a_loose_term_shows_in_the_terminal_on_the_page_and_above_the_signature(tmp_path, keys, said):
    done = run(small(tmp_path, **keys), *QUICK)
    assert (len(done.results["loose_terms"]), shows_everywhere(done, said)) == (1, True)


def test_a_stricter_limit_is_no_loose_term(tmp_path):
    done = run(small(tmp_path, limits={"rdma_line_rate_pct": 92, "retransmissions": 0}), *QUICK)
    assert done.results["loose_terms"] == []


def test_what_rejudging_loosened_stays_shown_with_the_earlier_verdict(tmp_path):
    selection = ("-k", "test_write[ or test_gpudirect[", "--fault=gpudirect-slow@gpu02/mlx5_0")
    first = run(small(tmp_path / "first", limits={"rdma_line_rate_pct": 92}), *selection)
    scope = [{"check": "test_acs", "reason": "later"}]
    looser = small(tmp_path / "looser", {"gpudirect": False}, out_of_scope=scope)
    second = run(looser, f"--rejudge={first.folder}")
    third = run(looser, f"--rejudge={second.folder}")
    said = "which was rejected: limits.rdma_line_rate_pct was 92 and is 90; "
    said += "expect.gpudirect was true and is false"
    assert (first.exit_code, second.exit_code, third.exit_code) == (1, 0, 0)
    assert shows_everywhere(second, said)
    assert shows_everywhere(third, said)


@pytest.mark.parametrize("option", ["--rejudge", "--resume"])
def test_dropping_a_site_check_leaves_the_run_partial(tmp_path, option):
    first = run(with_site_check(tmp_path, FAILING_SITE_CHECK))
    second = run(small(tmp_path), f"{option}={first.folder}")
    third = run(small(tmp_path), f"{option}={second.folder}")
    assert (first.exit_code, second.results["partial"], third.results["partial"]) == (1, True, True)
    assert shows_everywhere(
        third, "which was rejected: the site check site/test_site.py::test_contract was dropped"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "python_files=test_links.py"],
        ["-o", "python_functions=test_link"],
        [f"--ignore={CHECKOUT / 'tests_fabric/test_gpus.py'}", "-m", "fabric or rdma or nccl"],
    ],
)
def test_anything_that_narrows_the_collection_makes_the_run_partial(tmp_path, arguments):
    done = run(small(tmp_path), *arguments)
    assert (done.results["partial"], done.signature.heading) == (True, "Return to service")
    assert "These checks of the whole suite were not collected" in done.output


def test_gpus_that_the_inventory_does_not_declare_make_the_run_partial(tmp_path):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncat {CHECKOUT / 'tests/captures/gpu/smi-q.txt'}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    inventory = write_inventory(tmp_path, 1, 0, gpus=False, transport="local", path=[str(tmp_path)])
    assert run(inventory).results["partial_reasons"] == [
        "There are GPUs in gpu01, but the inventory declares none, so none was tested."
    ]


@pytest.mark.parametrize(("rails", "is_partial"), [(0, True), (1, False)])
def test_active_ports_make_the_run_partial_only_where_no_rail_is_declared(tmp_path, rails, is_partial):
    done = run(write_inventory(tmp_path, 2, rails, gpus=False), "--fault=undeclared-port-active@gpu01")
    assert (done.results["partial"], bool(done.results["nodes"][0]["undeclared_active_ports"])) == (
        is_partial,
        True,
    )


def test_a_site_check_that_returns_or_lacks_a_module_does_not_pass(tmp_path):
    source = """
import pytest
def test_returns(fleet):
    return False
def test_needs_a_module(fleet):
    pytest.importorskip("no_such_module", reason="optional")
def test_catches_the_error(fleet):
    try:
        import no_such_module
    except ImportError:
        pytest.skip("optional")
def test_skips(fleet):
    pytest.skip("not here")
"""
    done = run(with_site_check(tmp_path, source), "-m", "site")
    assert list(done.outcomes.values()) == ["not_checked"] * 3 + ["not_applicable"]
    assert "returned False; it must assert instead" in done.output


def test_a_shipped_check_that_something_else_skips_is_not_made(tmp_path):
    (tmp_path / "skipper.py").write_text(
        "import pytest\ndef pytest_runtest_setup(item):\n    'gpu02' in item.name and pytest.skip('no')\n"
    )
    done = run(small(tmp_path), *QUICK, "-p", "skipper", env={"PYTHONPATH": str(tmp_path)})
    assert (done.exit_code, len(done.checks(outcome="not_checked"))) == (10, 2)
