"""What the inventory declares, and another vendor's card cannot show, is not checked."""

import pytest
from support.static_suite import roce, run

PLAIN = {"traffic_class": None}


def broadcom(records):
    for record in records.values():
        for path in list(record.files):
            if path.startswith("/sys/class/infiniband/") and path.endswith("/device/vendor"):
                record.files[path] = "0x14e4"
            elif path.endswith(("/board_id", "/hca_type")):
                del record.files[path]


def test_a_healthy_cluster_that_declares_nothing_of_the_kind_stays_accepted():
    result = run(roce(2, fabric=PLAIN), records=broadcom)
    assert (result.failed, result.unchecked) == ({}, {})
    assert result.outcome("test_link_quality[gpu01-mlx5_0]") == "not_applicable"


@pytest.mark.parametrize(
    ("keys", "check", "named"),
    [
        ({"fabric": PLAIN, "expect": {"qos": {"pfc": [3]}}}, "test_qos", "`expect.qos`"),
        ({}, "test_qos", "`fabric.traffic_class`"),
        ({"fabric": PLAIN | {"service_level": 3}}, "test_qos", "`fabric.service_level`"),
        ({"fabric": PLAIN, "limits": {"raw_ber": 1e-5}}, "test_link_quality", "`limits.raw_ber`"),
        (
            {"fabric": PLAIN, "expect": {"hca_firmware": {"BCM57608": "230.*"}}},
            "test_hca_firmware",
            "BCM57608",
        ),
    ],
)
def test_a_declared_expectation_is_not_checked(keys, check, named):
    result = run(roce(2, **keys), records=broadcom)
    unchecked = result.errors("not_checked")
    assert set(unchecked) == {f"{check}[gpu0{node}-mlx5_{rail}]" for node in (1, 2) for rail in (0, 1)}
    assert all(named in str(error) for error in unchecked.values())


def test_soft_roce_has_no_settings_to_read():
    def soften(records):
        for rail in (0, 1):
            records["gpu01"].files[f"/sys/class/infiniband/mlx5_{rail}/parent"] = f"eth{rail + 2}"

    result = run(roce(2, expect={"qos": {"pfc": [3]}}, limits={"raw_ber": 1e-5}), records=soften)
    checks = ("test_qos", "test_link_quality", "test_hca_firmware")
    assert {result.outcome(f"{check}[gpu01-mlx5_0]") for check in checks} == {"not_applicable"}
