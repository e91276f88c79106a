"""The TCP connections by which the ranks of nccl-tests find each other: first MPI's, then NCCL's."""

from ipaddress import IPv4Network

from railcheck.simulator.commands.call import Exit, Result, hang
from railcheck.simulator.model.interfaces import Interface, interfaces
from railcheck.simulator.traffic.collective import Member

_RULE = "-" * 74


def connect_ranks(members: list[Member]) -> None:
    """Ends the job as Open MPI or NCCL does on an interface that leads nowhere."""
    if len(members) < 2 or not all(member.node.nccl_tests_have_mpi for member in members):
        return
    for member in members:
        if not all(_leads_out(member, each) for each in _of_mpi(member)):
            raise Exit(_mpi_failure(member))
    for member in members:
        if not nccl_leads_out(member):
            raise Exit(hang("# nThread 1 nGpus 1\n#\n# Using devices\n"))


def nccl_leads_out(member: Member) -> bool:
    return _leads_out(member, _of_nccl(member))


def _addressed(member: Member) -> list[Interface]:
    return [each for each in interfaces(member.node) if each.netdev.up and each.addresses]


def _leads_out(member: Member, interface: Interface) -> bool:
    node = member.node
    if interface.netdev is node.management:
        return node.accepts_tcp
    return not any(interface.netdev is local for local in node.local_netdevs)


def _of_mpi(member: Member) -> list[Interface]:
    """A name or range that the model lacks is the site's own for its management network."""
    addressed = _addressed(member)
    if include := member.env.get("OMPI_MCA_btl_tcp_if_include"):
        return [each for each in addressed if _is_listed(each, include)] or _management(member)
    exclude = member.env.get("OMPI_MCA_btl_tcp_if_exclude", "")
    return [each for each in addressed if not _is_listed(each, exclude)]


def _of_nccl(member: Member) -> Interface:
    addressed = _addressed(member)
    if given := member.env.get("NCCL_SOCKET_IFNAME"):
        prefixes = tuple(given.lstrip("^=").split(","))
        named = [each for each in addressed if each.name.startswith(prefixes) != given.startswith("^")]
        return (named or _management(member))[0]
    return min(addressed, key=lambda each: (not each.name.startswith("ib"), each.name.startswith("docker")))


def _management(member: Member) -> list[Interface]:
    return [Interface(member.node.management.name, member.node.management)]


def _is_listed(interface: Interface, words: str) -> bool:
    ranges = [IPv4Network(word, strict=False) for word in words.split(",") if "/" in word]
    in_range = any(address.ip in each for each in ranges for address in interface.addresses)
    return in_range or interface.name in words.split(",")


def _mpi_failure(member: Member) -> Result:
    """Version 4 waits for ever. Version 5 gives up, unless its packets are only dropped."""
    if member.node.versions.mpi.startswith("4") or not member.node.accepts_tcp:
        return hang()
    text = (
        "WARNING: Open MPI failed to TCP connect to a peer MPI process.  This\nshould not happen.\n\n"
        f"  Local host: {member.hostname}\n  Message:    connect() to 172.17.0.1:1024 failed"
    )
    return Result(stderr=f"{_RULE}\n{text}\n{_RULE}\n", exit_code=1, duration_s=2)
