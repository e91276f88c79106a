"""A fat tree in ibsim, under the real opensm, for the real ibnetdiscover and ibqueryerrors to read.

It has two spines, a leaf with four uplinks for each of two rails, and four hosts.
"""

import shlex
from glob import glob
from itertools import product

from railcheck.remote.protocol import Output
from support.namespaces import Namespaces

SHIMS = glob("/usr/lib/*/umad2sim/libumad2sim.so")
SWITCHES = {"spine1": 0x0200AA0000000100, "spine2": 0x0200AA0000000110}
SWITCHES |= {"leaf1": 0x0200AA0000000200, "leaf2": 0x0200AA0000000210}
HCAS = {
    (f"gpu0{host}", f"mlx5_{rail}"): 0x0200BB0000000000 + 0x100 * host + 0x10 * rail
    for host, rail in product((1, 2, 3, 4), (0, 1))
}
UPLINKS = [
    (f"leaf{leaf + 1}", 33 + 2 * spine + twin, f"spine{spine + 1}", 1 + 2 * leaf + twin)
    for leaf, spine, twin in product((0, 1), repeat=3)
]
DOWNLINKS = [((node, hca), 1, f"leaf{int(hca[-1]) + 1}", int(node[-1])) for node, hca in HCAS]


def device(name):
    """A switch's name, or a node and its HCA, as ibsim calls it."""
    return f"S-{SWITCHES[name]:016x}" if name in SWITCHES else f"H-{HCAS[name]:016x}"


def _topology(rates, named):
    def description(name):
        if name in HCAS:
            return " ".join(name)
        return f"MF0;{name}:MQM9700/U1" if named else "Quantum-2 Mellanox Technologies"

    cables = [(*cable, rates.get(cable[:2], "4xHDR")) for cable in UPLINKS + DOWNLINKS]
    ends = cables + [(far, far_port, near, port, rate) for near, port, far, far_port, rate in cables]
    lines = []
    for name, guid in (SWITCHES | HCAS).items():
        is_switch = name in SWITCHES
        lines += ["vendid=0x2c9", f"sysimgguid={guid:#x}", f"{'switch' if is_switch else 'ca'}guid={guid:#x}"]
        kind = "Switch\t65" if is_switch else "Ca\t1"
        head = f'{kind} "{device(name)}"\t\t# "{description(name)}"'
        lines.append(head + " enhanced port 0 lid 0 lmc 0" * is_switch)
        own_lid = "" if is_switch else "lid 0 lmc 0 "
        lines += [
            f'[{port}]\t"{device(far)}"[{far_port}]\t\t# {own_lid}"{description(far)}" lid 0 {rate}'
            for near, port, far, far_port, rate in sorted(ends, key=lambda end: end[1])
            if near == name
        ]
        lines.append("")
    return "\n".join(lines) + "\n"


class Ibsim:
    """`rates` has, by leaf and port, those that are not 4xHDR, which is the fastest that ibsim 0.10 knows."""

    def __init__(self, folder, rates=None, *, named=True, subnet_manager=True):
        self._folder = folder
        (folder / "net").write_text(_topology(rates or {}, named))
        self._namespaces = Namespaces("--pid", "--fork", "--mount-proc")
        self._namespaces.shell(
            f"cd {shlex.quote(str(folder))}; mkfifo console\n"
            "ibsim -s net <console >ibsim.log 2>&1 &\n"
            "exec 3>console"
        )
        self._wait_for("@sim:ctl", "/proc/net/unix")
        if subnet_manager:  # Without a periodic sweep, so that a fault stays as it was set.
            manager = f"{self._as(('gpu04', 'mlx5_0'))} opensm -d2 -s 0 -f $PWD/opensm.log"
            self._namespaces.shell(f"OSM_CACHE_DIR=$PWD OSM_TMP_DIR=$PWD {manager} >opensm.out 2>&1 &")
            self._wait_for("SUBNET UP", "opensm.log")

    def console(self, *lines):
        """ibsim takes them before the next packet."""
        for line in lines:
            self._namespaces.shell(f"printf '%s\\n' {shlex.quote(line)} >&3; sleep 0.1")

    def answer(self, node, argv):
        """Whichever HCA a program stands on, ibsim calls it ibsim0."""
        hca = argv[argv.index("-C") + 1]
        command = shlex.join("ibsim0" if word == hca else word for word in argv)
        self._namespaces.shell(
            f"code=0; {self._as((node, hca))} {command} >out 2>err || code=$?; echo $code >code"
        )
        code, out, err = ((self._folder / name).read_text() for name in ("code", "out", "err"))
        return Output(argv, int(code), out, err, sudo=True)

    def close(self):
        self._namespaces.close()

    def _as(self, hca):
        return f"SIM_HOST={device(hca)} LD_PRELOAD={SHIMS[0]}"

    def _wait_for(self, text, path):
        self._namespaces.shell(f"timeout 60 sh -c 'until grep -qs \"{text}\" {path}; do sleep 0.05; done'")
