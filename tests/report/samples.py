"""Results of made-up runs, built directly so that the reports are tested apart from the pipeline."""

import json
import random
from datetime import datetime, timedelta, timezone
from itertools import combinations

from railcheck.diagnose.results import Attachment, Check, Finding, Part
from railcheck.inventory.ranges import fold
from railcheck.judge.subject import Subject
from railcheck.report.results import (
    BundleContents,
    Coverage,
    LimitUsed,
    Measured,
    NodeSummary,
    Results,
    Rounds,
    Tally,
)

START = datetime(2026, 3, 2, 8, 0, tzinfo=timezone.utc)
BENCHMARKS = ("write", "read", "gpudirect", "latency")
BAD_PORT = Subject("gpu03", "mlx5_4")
HOSTILE = "<img src=x onerror=alert(1)>\"'&[bold]x[/red]:smile:\x1b[2J\x9b\u202e\\u0041\nkey=../é😀"


def node(name, index, rails):
    common = {"node": name, "rack": f"r{index // 4 + 1}", "chassis_serial": f"CH{index:05}"}
    parts = [Part(type="node", model="HGX H100", serial=common["chassis_serial"], **common)]
    for rail in range(rails):
        parts += [
            Part(
                type="hca",
                hca=f"mlx5_{rail}",
                model="ConnectX-7",
                part_number="MCX75310AAS-NEAT",
                firmware="28.39.1002",
                serial=f"MT23{index:04}X{rail:03}",
                slot=f"PCIe Slot {32 + rail}",
                pci=f"0000:{0x1E + 16 * rail:02x}:00.0",
                switch=f"leaf{rail}-{index // 4}",
                switch_port=f"swp{index % 4 + 1}",
                cable_serial=f"CB{index:05}{rail}",
                **common,
            ),
            Part(type="gpu", gpu=rail, model="H100 80GB", serial=f"16520{index:05}{rail:03}", **common),
        ]
    software = {"kernel": "5.15.0-105", "driver": "550.90.07"}
    labels = [f"mlx5_{rail}" for rail in range(rails)]
    return NodeSummary(name=name, rack=common["rack"], rails=labels, software=software, parts=parts)


def transfer(benchmark, sender, receiver, value, purpose="scheduled"):
    latency = benchmark == "latency"
    return Measured(
        suite="rdma",
        benchmark=benchmark,
        subjects=[sender, receiver],
        rail=int(sender.hca[-1]),
        purpose=purpose,
        started=START,
        value=value,
        unit="us" if latency else "Gb/s",
        lower_is_better=latency,
        limit=5 if latency else 360,
        ceiling=None if latency else 400,
        ok=value is not None and (value <= 5 if latency else value >= 360),
    )


def job(names, value):
    limit, ceiling = (430, None) if len(names) == 1 else (320, 400)
    return Measured(
        suite="nccl",
        benchmark="all_reduce",
        subjects=[Subject(name) for name in names],
        purpose="scheduled",
        value=value,
        unit="GB/s",
        limit=limit,
        ceiling=ceiling,
        ok=value >= limit,
        curve=[(2**power, value / (1 + len(names) * 2 ** (23 - power))) for power in range(13, 34, 4)],
    )


def check(name, subjects, outcome="passed", suite="fabric", **fields):
    label = "-".join(str(subject).replace(" ", "-") for subject in subjects[:2])
    id_ = f"tests_{suite}/test_sample.py::{name}[{label}-{len(subjects)}]"
    return Check(id=id_, suite=suite, name=name, outcome=outcome, subjects=subjects, **fields)


def check_of(attempt):
    fields = {"measured": attempt.value, "limit": attempt.limit, "unit": attempt.unit}
    if not attempt.ok:
        sender, value = attempt.subjects[0], attempt.value or 0
        fields["message"] = f"{sender}: {value:.1f} {attempt.unit}, under the limit of {attempt.limit:g}"
        output = f"$ ib_write_bw -d {sender.hca} {sender.node}\n" + f" 65536  5000  {value}\n" * 60
        fields["attachments"] = [Attachment(title=f"client on {sender.node}", text=output)]
    outcome = "passed" if attempt.ok else "failed"
    return check(f"test_{attempt.benchmark}", attempt.subjects, outcome, attempt.suite, **fields)


def run(nodes=8, *, rails=8, seed=0, speeds=None, pairing="ring", step=1, benchmarks=BENCHMARKS, static=1):
    """`speeds` gives ports a share of their normal bandwidth. In the ring, each node sends `step` ahead."""
    noise, speeds = random.Random(seed), speeds or {}
    names = [f"gpu{index + 1:0{max(2, len(str(nodes)))}}" for index in range(nodes)]
    ports = [[Subject(name, f"mlx5_{rail}") for rail in range(rails)] for name in names]
    pairs = [(index, (index + step) % nodes) for index in range(nodes)]
    if pairing == "all":
        pairs = [(a, b) if (a + b) % 2 else (b, a) for a, b in combinations(range(nodes), 2)]
    measurements = []
    for a, b in pairs:
        for sender, receiver in zip(ports[a], ports[b], strict=True):
            share, link = min(speeds.get(sender, 1), speeds.get(receiver, 1)), noise.gauss(1, 0.005)
            for benchmark in benchmarks:
                normal = (1.9 if a // 4 == b // 4 else 3.1) if benchmark == "latency" else 388 * share
                value = normal * link * noise.gauss(1, 0.01) if share else None
                measurements.append(transfer(benchmark, sender, receiver, value))
    slowest = {port.node: share for port, share in speeds.items() if share < 0.9}
    for size in sorted({1, 2, nodes}):
        for group in (names[at : at + size] for at in range(0, nodes - size + 1, size)):
            normal = 475 if size == 1 else 380 * min(slowest.get(name, 1) for name in group)
            measurements.append(job(group, normal * noise.gauss(1, 0.011)))
    checks = [check(f"test_port_{n}", [port]) for n in range(static) for row in ports for port in row]
    checks += [check_of(m) for m in measurements if pairing == "ring" or m.suite == "nccl"]
    return Results(
        railcheck="0.1.0",
        cluster="pod-a",
        verdict="rejected" if any(c.outcome == "failed" for c in checks) else "accepted",
        simulated=False,
        partial=False,
        started=START,
        ended=START + timedelta(minutes=14),
        inventory_sha256="5e" * 32,
        evidence_sha256="c4" * 32,
        baseline_tolerance_pct={"rdma": 5, "nccl": 10, "latency": 20},
        rounds=Rounds(rdma=8, nccl=3),
        coverage=Coverage(
            nodes=Tally(measured=nodes, declared=nodes),
            hcas=Tally(measured=nodes * rails, declared=nodes * rails),
            pairs=Tally(measured=len(pairs), declared=len(pairs)),
            checks=Tally(measured=len(checks), declared=len(checks)),
            pairing=pairing,
        ),
        usable_nodes=fold(name for name in names if name not in slowest),
        findings=[],
        settings={benchmark: {"size_bytes": 65536} for benchmark in (*benchmarks, "all_reduce")},
        limits=[LimitUsed(key="rdma_line_rate_pct", value="90", source="railcheck's default")],
        waivers=[],
        out_of_scope=[],
        nodes=[node(name, index, rails) for index, name in enumerate(names)],
        checks=checks,
        measurements=measurements,
    )


def part_of(results, port):
    return next(p for n in results.nodes if n.name == port.node for p in n.parts if p.hca == port.hca)


def diagnosed(results, *ports):
    """Adds a finding for each port, which holds the failures that the port or its node took part in."""
    failed = {}
    for item in results.checks:
        for subject in item.subjects if item.outcome == "failed" else ():
            failed.setdefault(subject, []).append(item.id)
    for port in ports:
        part = part_of(results, port)
        results.findings.append(
            Finding(
                cause="pcie-downtrain",
                kind="hardware",
                certainty="confirmed",
                title="PCIe link trained down",
                where=str(port),
                parts=[part],
                evidence=["The link runs at x4, and x16 is declared."],
                advice="Reseat the card.",
                commands=[f"sudo lspci -vv -s {part.pci}"],
                checks=failed.get(port, []) + failed.get(Subject(port.node), []),
                bundles=[f"rma/{port.node}-{port.hca}.zip"],
            )
        )
    return results


def downtrained():
    return diagnosed(run(speeds={BAD_PORT: 0.25}), BAD_PORT)


def with_dead_node(results, name="gpu05"):
    def involved(item):
        return any(subject.node == name for subject in item.subjects)

    unmade = [item for item in results.checks if involved(item)]
    for item in unmade:
        item.outcome, item.cause, item.measured = "not_checked", "node-unreachable", None
        item.message = f"{name}: no answer on port 22"
    results.measurements = [attempt for attempt in results.measurements if not involved(attempt)]
    results.findings.append(
        Finding(
            cause="node-unreachable",
            kind="setup",
            certainty="confirmed",
            title="Node does not answer",
            where=name,
            parts=[Part(type="node", node=name)],
            evidence=[unmade[0].message],
            advice="Check its power.",
            checks=[item.id for item in unmade],
        )
    )
    results.verdict = "rejected" if any(c.outcome == "failed" for c in results.checks) else "incomplete"
    return results


def dossier(results):
    finding = results.findings[0]
    port = Subject(finding.parts[0].node, finding.parts[0].hca)
    return BundleContents(
        finding=finding,
        parts=finding.parts,
        measurements=[attempt for attempt in results.measurements if port in attempt.subjects],
        faulty=[Attachment(title="lspci -vv", text="LnkSta: Width x4 (downgraded)\n")],
        healthy=[Attachment(title="lspci -vv", text="LnkSta: Width x16\n")],
        control="gpu04 mlx5_4",
        logs=[Attachment(title="kernel log", text="mlx5_core: 63.008 Gb/s available PCIe bandwidth\n")],
        files={"nvidia-bug-report.log.gz": b"\x1f\x8b\x00\xff"},
        missing=["BMC event log: ipmitool is not installed"],
        reproduce=["# on gpu03", "ib_write_bw -d mlx5_4"],
    )


def hostile():
    """A run in which every name and free text that a node or an inventory supplies is an attack."""
    results = with_dead_node(downtrained())
    results.checks[0].notes = ["TEXT"]
    results.nodes[0].undeclared_active_ports = ["TEXT"]
    results.interrupted = results.resumed_from = results.coverage.selection = "TEXT"
    results.partial = True
    escaped = json.dumps(HOSTILE)[1:-1]
    document = results.model_dump_json()
    for word in ("gpu03", "mlx5_4", "pod-a", "r1", "ConnectX-7", "550.90.07", "Reseat", "x16", '22"', "TEXT"):
        document = document.replace(word, escaped + word)
    return Results.model_validate_json(document)
