import pytest
from support.node_samples import capture, sample

from railcheck.tools import clock, dmidecode, lscpu, meminfo
from railcheck.tools.clock import Clock


def test_lscpu():
    assert lscpu.parse(capture("node/lscpu.txt")) == lscpu.Cpus("Intel(R) Xeon(R) Processor", 16)


def test_cpus_that_are_offline_do_not_count():
    assert lscpu.parse(capture("node/lscpu.txt").replace("0-15", "0-3,5,8-15", 1)).count == 13


def test_meminfo():
    assert meminfo.parse_total_gib("MemTotal:       2113364412 kB\nMemFree:  5 kB\n") == 2015.5


def test_empty_slots_and_the_firmware_chip_are_no_dimms():
    assert dmidecode.parse_dimms(sample("node/dmidecode-memory.txt")) == [
        dmidecode.Dimm("CPU0_DIMM_A0", 64),
        dmidecode.Dimm("CPU0_DIMM_B0", 16),
    ]


@pytest.mark.parametrize(
    ("leap", "expected"), [("Normal", Clock(True, 250)), ("Not synchronised", Clock(False))]
)
def test_chrony(leap, expected):
    assert clock.parse_chrony(sample("node/chronyc.txt").replace("Normal", leap)) == expected


@pytest.mark.parametrize("line", ["System clock synchronized: {}", "NTP synchronized: {}"])
def test_timedatectl_of_today_and_of_older_systems(line):
    readings = [clock.parse_systemd(f"   Time zone: UTC\n{line.format(word)}\n") for word in ("yes", "no")]
    assert readings == [Clock(True), Clock(False)]
