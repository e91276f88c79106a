"""The lab works without railcheck, so a failure elsewhere in this folder is railcheck's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.cluster import Lab
from lab.guests import wait_until
from lab.wiring import PORTS


def test_rdma_writes_run_at_the_line_rate(lab: Lab) -> None:
    command = "timeout 60 ib_write_bw -d rxe0 -x 1 -F -s 16384 -D 4 -p 19000"
    with ThreadPoolExecutor() as pool:
        server = pool.submit(lab.ssh, "node2", command)
        wait_until(lambda: lab.ssh("node2", "ss -Hltn sport = 19000"), "the server to listen")
        output = lab.ssh("node1", f"{command} node2")
        server.result()

    row = next(line.split() for line in output.splitlines() if line.startswith(" 16384 "))
    mbps = float(row[3]) * 2**20 * 8 / 1e6
    assert mbps == pytest.approx(float(PORTS["node1", "rxe0"].mbps), rel=0.3)


def test_lldp_shows_the_cabling(lab: Lab) -> None:
    for row in lab.cabling():
        assert lab.lldp_neighbours(PORTS[row["node"], row["hca"]]) == [(row["switch"], row["port"])]
