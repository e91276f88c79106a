"""Missing software, with the command that installs it on the node's distribution."""

import re
from collections.abc import Iterator

from railcheck.bringup.setup.setting import Obstacle
from railcheck.judge.facts import Node, reads

OS_RELEASE = "/etc/os-release"

_INSTALLERS = {"rhel": "dnf", "fedora": "dnf", "suse": "zypper"}
_NAMES_OUTSIDE_DEBIAN = {
    "ibverbs-utils": "libibverbs-utils",
    "iproute2": "iproute",
    "nvidia-fabricmanager": "nvidia-fabric-manager",
}
_PACKAGE_BY_EVIDENCE = {
    reads.INTERFACES.key: "iproute2",
    reads.DEVINFO.key: "ibverbs-utils",
    reads.PERFTEST_HELP.key: "perftest",
}


def is_missing(node: Node, key: str) -> bool:
    output = node.evidence.attempt(key)
    return output is not None and output.problem == "missing"


def install_command(node: Node, package: str) -> str:
    families = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", node.evidence.optional_file(OS_RELEASE) or ""))
    for family, installer in _INSTALLERS.items():
        if family in families:
            return f"sudo {installer} install {_NAMES_OUTSIDE_DEBIAN.get(package, package)}"
    return f"sudo apt-get install {package}"


def missing(node: Node, what: str, package: str) -> Obstacle:
    return Obstacle(node.name, f"{what} is not installed. Run: {install_command(node, package)}")


def missing_tools(node: Node) -> Iterator[Obstacle]:
    for key, package in _PACKAGE_BY_EVIDENCE.items():
        if node.ports and is_missing(node, key):
            yield missing(node, package, package)


def fabric_manager_command(node: Node, driver: str) -> str:
    """Its full version has to be the driver's."""
    command = install_command(node, "nvidia-fabricmanager")
    if "apt-get" not in command:
        return f"{command}-{driver}"
    # Up to branch 575 the package's name ends in the branch.
    branch = driver.partition(".")[0]
    return f"{command}{f'-{branch}' if int(branch) < 580 else ''}={driver}-1"
