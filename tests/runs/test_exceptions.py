"""Waivers, and what is out of scope."""

from datetime import datetime, timedelta, timezone

from support.rehearsal import write_inventory
from support.runs import run

TODAY = datetime.now(timezone.utc).date()


def waiver(check, days=1, **keys):
    return {
        "check": check,
        "reason": "on order",
        "owner": "network team",
        "expires": TODAY + timedelta(days),
    } | keys


def test_a_waiver_covers_either_end_of_a_pair_and_an_unused_one_is_reported(tmp_path):
    waivers = [waiver("test_write*", nodes="gpu03", hca="mlx5_1"), waiver("test_lldp_*")]
    done = run(
        write_inventory(tmp_path, waivers=waivers), "-k", "test_write[", "--fault=hca-slow@gpu03/mlx5_1"
    )
    assert (done.exit_code, len(done.checks(outcome="waived"))) == (0, 2)
    assert [(each["state"], each["checks"]) for each in done.results["waivers"]] == [
        ("used", 2),
        ("unused", 0),
    ]
    assert "test_lldp_*" in done.output


def test_an_expired_waiver_or_one_for_another_port_does_not_apply(tmp_path):
    waivers = [waiver("test_mtu", days=-1), waiver("test_mtu", nodes="gpu03", hca="mlx5_0")]
    done = run(
        write_inventory(tmp_path, waivers=waivers),
        "-k",
        "test_mtu",
        "--fault=mtu-mismatch-hosts@gpu03/mlx5_1",
    )
    assert (done.exit_code, [each["state"] for each in done.results["waivers"]]) == (1, ["expired", "unused"])


def test_a_waiver_never_covers_a_check_that_was_not_made(tmp_path):
    inventory = write_inventory(tmp_path, waivers=[waiver("*")])
    assert run(inventory, "-k", "test_mtu", "--fault=node-unreachable@gpu03").exit_code == 10


def test_out_of_scope_checks_do_not_apply_and_are_listed_and_not_measured(tmp_path):
    scope = [{"check": "test_acs*", "nodes": "gpu02", "reason": "a virtual machine"}]
    scope.append({"check": "test_read", "reason": "not in the contract"})
    selection = ("-k", "test_acs or test_read[", "--fault=acs-enabled@gpu02")
    done = run(write_inventory(tmp_path, out_of_scope=scope), *selection)
    assert (done.exit_code, done.results["measurements"]) == (0, [])
    assert [each["checks"] for each in done.results["out_of_scope"]] == [1, 8]
    assert "a virtual machine" in (done.folder / "index.html").read_text()
