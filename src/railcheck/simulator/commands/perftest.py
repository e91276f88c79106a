"""`ib_write_bw` and its kin: a server waits, and its client produces the output of both."""

from dataclasses import dataclass
from typing import NoReturn

from railcheck.simulator import chance
from railcheck.simulator.commands import perftest_settings
from railcheck.simulator.commands import perftest_text as text
from railcheck.simulator.commands.call import Call, Exit, Later, Result, failure, hang
from railcheck.simulator.commands.perftest_settings import Settings
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.network import Gid
from railcheck.simulator.model.node import Node, Port
from railcheck.simulator.traffic import reach
from railcheck.simulator.traffic.flow import End, Flow

TOOLS = tuple(f"ib_{verb}_{kind}" for verb in ("write", "read", "send") for kind in ("bw", "lat"))

_START_UP_S = 1.0
_MESSAGES_PER_S = 5.5e6
_FAR_NUMA_SHARE = 0.55
_NO_CONTEXT = " Couldn't get context for the device"
_NO_EXCHANGE = " Failed to exchange data between server and clients\n"
_RETRIES_EXCEEDED = (
    " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\n"
    "scnt=128, ccnt=0\n Failed to complete run_iter_bw function successfully\n"
)


@dataclass(slots=True)
class _Side:
    call: Call
    settings: Settings
    end: End
    gid_index: int | None
    gid: Gid | None
    result: Result | None = None
    """A server's, once a client has come."""


def emulate(call: Call) -> Result | Later:
    node = call.node
    settings = perftest_settings.parse(
        call.argv, node.versions.perftest, node.perftest_has_cuda, node.versions.perftest_has_dmabuf
    )
    port = _open_port(node, settings)
    gid_index = settings.gid_index
    if gid_index is None and port.link_layer == "ethernet":
        gid_index = reach.best_gid_index(port)
    gid = None if gid_index is None else port.gids.get(gid_index)
    side = _Side(call, settings, End(port, _open_gpu(node, settings), settings.data_direct), gid_index, gid)
    return _listen(side) if settings.server is None else _connect(side, settings.server)


def _open_port(node: Node, settings: Settings) -> Port:
    hcas = node.verbs_hcas
    hca = next((hca for hca in hcas if settings.device in (None, hca.name)), None)
    if hca is None:
        problem = f"IB device {settings.device} not found" if hcas else " Did not detect devices"
        _stop(f"{problem}\n Unable to find the Infiniband/RoCE device")
    port = next((port for port in hca.ports if port.number == settings.port), None)
    if port is None:
        _stop(f" Unable to query port {settings.port} attributes\n{_NO_CONTEXT}")
    if port.state != "ACTIVE":
        _stop(f" Port number {port.number} state is {port.state.title()}\n{_NO_CONTEXT}")
    return port


def _open_gpu(node: Node, settings: Settings) -> Gpu | None:
    if settings.cuda is None:
        return None
    if error := node.cuda_error:
        _stop(f"cuInit(0) returned {error[0]}\nFailed to init memory")
    wanted = settings.cuda.lower()
    for index, gpu in enumerate(node.gpus):
        if wanted in (str(index), gpu.pci.bdf, gpu.bus_id.lower()):
            return gpu
    raise Exit(failure("No such device ID" if wanted.isdecimal() else "cuDeviceGetByPCIBusId failed"))


def _stop(message: str) -> NoReturn:
    raise Exit(failure(message))


def _listen(server: _Side) -> Result | Later:
    listeners, key = server.call.machinery.listeners, (server.call.node.name, server.settings.tcp_port)
    if key in listeners:
        return failure(f"Couldn't listen to port {key[1]}\n Unable to init the socket connection")
    listeners[key] = server

    def collect() -> Result:
        if listeners.get(key) is server:
            del listeners[key]
        # The banner is still in the buffer of a server that gets killed.
        return server.result or hang()

    return collect


def _connect(client: _Side, host: str) -> Result | Later:
    call, tcp_port = client.call, client.settings.tcp_port
    peer = call.model.resolve(host)
    server: _Side | None = None
    if peer and peer.alive:
        server = call.machinery.listeners.pop((peer.name, tcp_port), None)
    if server is None:
        return failure(
            f"Couldn't connect to {host}:{tcp_port}\n"
            "Unable to open file descriptor for socket connection Unable to init the socket connection"
        )
    if server.settings.workload != client.settings.workload:
        server.result = Result(text.BANNER, _NO_EXCHANGE, 1)
        return Result("", _NO_EXCHANGE, 1)
    errors = _registration_error(client), _registration_error(server)
    if any(errors):
        server.result = Result(text.BANNER, errors[1] or _NO_EXCHANGE, 1)
        return Result("", errors[0] or _NO_EXCHANGE, 1)
    return _Session(client, server).run()


def _registration_error(side: _Side) -> str:
    node, settings = side.call.node, side.settings
    code = 0
    if side.end.gpu and settings.dmabuf and not node.open_driver:
        return "DMA-BUF is not supported on this GPU\nFailed to init memory\n"
    if side.end.gpu and not settings.dmabuf and not node.peermem:
        code = 14
    buffer_kb = 2 * settings.workload.sizes[-1] * settings.workload.queue_pairs / 1024
    if node.memlock_kb is not None and buffer_kb > node.memlock_kb:
        code = 12
    return f"Couldn't allocate MR with error={code}\n Couldn't create IB resources\n" if code else ""


def _bound_far_away(side: _Side) -> bool:
    """A process that may use the near CPUs is taken to, unless a hypervisor hides which they are."""
    spans = [[*map(int, span.split("-"))] for span in side.call.cpus.split(",") if span]
    allowed = [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]
    used = allowed[:1] if side.call.node.starts_on_first_cpus else allowed
    return bool(used) and side.end.gpu is None and not any(cpu in side.end.port.hca.pci.cpus for cpu in used)


class _Session:
    """A client and a server that have found each other."""

    def __init__(self, client: _Side, server: _Side) -> None:
        self._client, self._server = client, server
        self._workload = work = client.settings.workload
        self._ports = one, other = client.end.port, server.end.port
        self._attempt = client.call.model.attempt(
            f"{work.tool} {one.identity} {other.identity} {work.sizes[0]} {work.queue_pairs} "
            f"{work.duration_s} {work.bidirectional} {client.end.gpu is None}"
        )
        mtu = min(one.rdma_mtu, other.rdma_mtu, client.settings.mtu, server.settings.mtu)
        ours = text.addresses(one, client.gid, work.queue_pairs, chance.bits(self._attempt + "c", 36))
        theirs = text.addresses(other, server.gid, work.queue_pairs, chance.bits(self._attempt + "s", 36))
        self._client_head = text.header(work, one, mtu, client.gid_index)
        self._client_head += ours.replace("SIDE", "local") + theirs.replace("SIDE", "remote")
        self._server_head = text.BANNER + text.header(work, other, mtu, server.gid_index)
        self._server_head += theirs.replace("SIDE", "local") + ours.replace("SIDE", "remote")

    def run(self) -> Result | Later:
        client, server, work = self._client, self._server, self._workload
        model = client.call.model
        if not reach.can_connect(model, *self._ports, (client.gid, server.gid)):
            error = "Failed to modify QP 263 to RTR\n Unable to Connect the HCA's through the link\n"
            server.result = Result(self._server_head, error, 1, _START_UP_S)
            return Result(self._client_head, error, 1, _START_UP_S)
        sender, receiver = (server.end, client.end) if work.verb == "read" else (client.end, server.end)
        flows = [Flow(model, sender, receiver, self._attempt)]
        if work.bidirectional or work.latency:
            flows.append(Flow(model, receiver, sender, self._attempt + " back"))
        if any(flow.hangs for flow in flows):
            return hang()
        if work.latency:
            return self._latency(flows)
        traffic = client.call.machinery.traffic
        placement = _FAR_NUMA_SHARE if _bound_far_away(client) or _bound_far_away(server) else 1
        for flow in flows:
            traffic.add(flow, flow.gbps(work.queue_pairs) * placement, work.queue_pairs)
        return lambda: self._bandwidth([traffic.share(flow) for flow in flows])

    def _latency(self, flows: list[Flow]) -> Result:
        work = self._workload
        base_us = sum(flow.latency_us for flow in flows) / (1 if work.verb == "read" else 2)
        gbps = flows[0].nominal_gbps
        times = {size: base_us + size * 8 / gbps / 1e3 for size in self._delivered_sizes()}
        rows = [text.latency_row(work, size, us) for size, us in times.items()]
        server_rows = [] if work.verb == "read" else rows
        return self._end(rows, server_rows, 2 * sum(times.values()) * work.iterations / 1e6)

    def _bandwidth(self, shares: list[float]) -> Result:
        work = self._workload
        rows, seconds = [], 0.0
        for size in self._delivered_sizes():
            gbps = min(sum(shares), size * 8 * _MESSAGES_PER_S * len(shares) / 1e9)
            rows.append(text.bandwidth_row(work, size, gbps))
            seconds += size * 8 * work.iterations * work.queue_pairs * len(shares) / gbps / 1e9
        return self._end(rows, rows if work.bidirectional else rows[-1:], seconds)

    def _delivered_sizes(self) -> list[int]:
        indexes = self._client.settings.pkey_index, self._server.settings.pkey_index
        return [size for size in self._workload.sizes if not reach.drops_packets(*self._ports, size, indexes)]

    def _end(self, rows: list[str], server_rows: list[str], seconds: float) -> Result:
        client, server, work = self._client, self._server, self._workload
        columns = text.columns(work)
        client_table = self._client_head + columns + "".join(rows)
        if len(rows) < len(work.sizes):
            client.end.port.counters.update(local_ack_timeout_err=7, req_cqe_error=1)
            server.result = Result(self._server_head + columns, _NO_EXCHANGE, 1, _START_UP_S)
            return Result(client_table, _RETRIES_EXCEEDED, 1, _START_UP_S)
        duration_s = _START_UP_S + (work.duration_s or seconds)
        for side in (client, server):
            if side.end.gpu:
                side.call.node.use_gpu(side.end.gpu, client.call.time + 0.2, client.call.time + duration_s)
        server_table = self._server_head + columns + "".join(server_rows)
        server.result = Result(server_table + text.RULE, duration_s=duration_s)
        return Result(client_table + text.RULE, duration_s=duration_s)
