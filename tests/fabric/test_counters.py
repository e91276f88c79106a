"""The rise of each kind of counter under load. One that cannot count hides no other, and is no pass."""

from types import SimpleNamespace

import pytest
from support.static_suite import edit, exchange, gather, infiniband, roce

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, new_trail
from railcheck.judge.facts import Fleet, keys, reads
from railcheck.judge.load import Load
from railcheck.judge.records import Records
from railcheck.judge.subject import Subject
from railcheck.measure.facts import after_batch
from railcheck.simulator.cluster import SimulatedCluster

COUNTERS = f"{keys.RDMA_DEVICES}/mlx5_0/ports/1/counters"
STUCK = {"excessive_buffer_overrun_errors": 15}
BOND = {"rails": [{"hca": "mlx5_bond_0", "netdev": "bond0", "gpu": 0, "subnet": "10.0.0.0/24"}]}


def loaded(before=(), rise=(), *, inventory=None, during=None, after=None):
    """`during` alters the simulated node, and `after` what was read from it."""
    inventory = inventory or roce(1)
    cluster, records = SimulatedCluster(inventory), Records()
    real = cluster.model.node("gpu01")
    real.rails[0].counters.update(dict(before))
    records.nodes["before"] |= gather(cluster, inventory)
    fleet = Fleet(inventory, records.nodes["before"])
    real.rails[0].counters.update(dict(rise))
    if during:
        during(real)
    exchange(cluster, {"gpu01": after_batch(fleet.node("gpu01"))}, records.nodes["after"])
    if after:
        after(records.nodes["after"])
    node = fleet.node("gpu01")
    return SimpleNamespace(load=Load(inventory, records, lambda _: fleet, 600), node=node, port=node.rails[0])


def failure(run, check=Load.expect_no_errors):
    with pytest.raises(Failure) as caught:
        check(run.load, run.port)
    return caught.value.cause, str(caught.value).partition(", above")[0]


def garble(records):
    records["gpu01"].files[f"{COUNTERS}/VL15_dropped"] = "?"


def lose(records):
    del records["gpu01"].files[f"{COUNTERS}/VL15_dropped"]


@pytest.mark.parametrize(
    ("before", "rise", "after", "reason"),
    [
        (STUCK, {}, None, "excessive_buffer_overrun_errors is stuck at its maximum"),
        ({"VL15_dropped": 9}, {"VL15_dropped": -9}, None, "VL15_dropped was reset during the run"),
        ({}, {}, garble, "VL15_dropped could not be read after the load"),
        ({}, {}, lose, "VL15_dropped could not be read after the load"),
    ],
)
def test_a_counter_that_cannot_count(before, rise, after, reason):
    quiet, flapping = (loaded(before, rise | more, after=after) for more in ({}, {"link_downed": 3}))
    for ask in (quiet.load.expect_no_errors, quiet.load.counters_risen):
        with pytest.raises(NotChecked, match=reason):
            ask(quiet.port)
    assert not quiet.load.has_risen_counter(quiet.port)
    assert failure(flapping) == ("link-flap", "the rise of link_downed under load is 3")
    assert flapping.load.counters_risen(flapping.port) == {"link_downed": 3}


def test_a_counter_that_appears_only_after_the_load():
    run = loaded()
    del run.node.evidence.record.files[f"{COUNTERS}/VL15_dropped"]
    with pytest.raises(NotChecked, match="VL15_dropped could not be read before the load"):
        run.load.expect_no_errors(run.port)


def test_what_a_counter_shows_after_a_reset_is_new():
    assert failure(loaded({"symbol_error": 9}, {"symbol_error": -7}))[1].endswith(
        "symbol_error under load is 2"
    )


def test_old_errors_and_flushed_work_are_no_fault():
    run = loaded({"link_downed": 4, "pcie_crc": 70}, {"req_cqe_error": 5000, "req_cqe_flush_error": 4990})
    run.load.expect_no_errors(run.port)
    assert run.load.counters_risen(run.port) == {"req_cqe_error": 10}


@pytest.mark.parametrize(
    ("inventory", "counter", "cause"),
    [
        (roce, "packet_seq_err", "roce-flow-control-off"),
        (roce, "rx_icrc_encapsulated", "packets-lost"),
        (roce, "req_cqe_error", "packets-lost"),
        (infiniband, "packet_seq_err", "packets-lost"),
        (infiniband, "pcie_crc", "pcie-errors"),
    ],
)
def test_the_cause_follows_the_counter_and_the_link_layer(inventory, counter, cause):
    assert failure(loaded(STUCK, {counter: 500}, inventory=inventory(1)))[0] == cause


@pytest.mark.parametrize(
    ("fabric", "key", "name"),
    [
        ({}, keys.mlxlink("mlx5_0"), "link_downed"),
        (BOND, keys.mlxlink("mlx5_bond_0", "ens32f1"), "link_downed of ens32f1"),
    ],
)
def test_a_drop_that_only_the_firmware_counted(fabric, key, name):
    def drop(records):
        edit(records, "gpu01", key, '"Link Down Counter": "0"', '"Link Down Counter": "2"')

    run = loaded(inventory=roce(1, fabric=fabric, cabling=None), after=drop)
    assert failure(run) == ("link-flap", f"the rise of {name} under load is 2")


def test_a_soak_is_judged_by_symbol_errors_and_by_the_module_after_it():
    def resend(records):
        key = keys.mlxlink("mlx5_0")
        edit(records, "gpu01", key, '"Effective Physical Errors": "', '"Effective Physical Errors": "90000')

    def heat(node):
        node.rails[0].cable.module_faults["temperature"] = 84

    clean = loaded(inventory=infiniband(1), after=resend)
    clean.load.expect_clean_signal(clean.port)
    erring = loaded(rise={"symbol_error": 240}, inventory=infiniband(1))
    assert failure(erring, Load.expect_clean_signal) == ("link-errors", "symbol BER after the soak is 1e-12")
    assert failure(loaded(during=heat), Load.expect_clean_signal)[0] == "transceiver-hot"


def test_a_gpus_replays():
    def replay(count):
        def during(node):
            node.gpus[1].replays += count

        return loaded(during=during)

    few, many = replay(100), replay(101)
    few.load.expect_no_gpu_pcie_errors(few.node)
    with pytest.raises(Failure, match="counted 101 PCIe replays under load") as caught:
        many.load.expect_no_gpu_pcie_errors(many.node)
    assert caught.value.at == Subject("gpu01", gpu=1)


def test_an_older_run_read_no_pcie_errors_after_the_load_and_says_so():
    def forget(records):
        record = records["gpu01"]
        record.files = {path: text for path, text in record.files.items() if "aer_dev" not in path}
        record.outputs = {key: record.outputs[key] for key in (reads.DMESG.key, keys.mlxlink("mlx5_0"))}

    run = loaded(after=forget)
    with new_trail() as trail:
        run.load.expect_no_errors(run.port)
    assert trail.notes == ["PCIe errors were not read again after the load, so their rise was not judged"]
    with pytest.raises(NotApplicable):
        run.load.expect_no_gpu_pcie_errors(run.node)
