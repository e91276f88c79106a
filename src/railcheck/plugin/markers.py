"""The markers: what they ask for, and what is wrong with one."""

import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Any

import pytest

from railcheck.judge.applicability import TRAITS
from railcheck.judge.benchmark import Benchmark
from railcheck.judge.catalogue import SERIES, register
from railcheck.judge.catalogue.dcgm import DIAGNOSTIC
from railcheck.judge.facts.read import Read, command_mistake, site_key
from railcheck.judge.subject import Subject
from railcheck.measure.needs import Needs
from railcheck.measure.probes import PROBES
from railcheck.remote.protocol import Command

PER_CASE = ("node", "port", "measurement")
"""The fixtures that give a test its cases. Of several, the last decides."""


class _Mistake(Exception):
    pass


def commands_of(item: pytest.Item) -> list[Command]:
    """In the order in which they are written, the file's first."""
    commands = []
    for holder in item.listchain():
        marks = holder.own_markers if isinstance(holder, pytest.Module) else reversed(holder.own_markers)
        commands += [_command(*mark.args, **mark.kwargs) for mark in marks if mark.name == "command"]
    return commands


def benchmark_of(item: pytest.Item) -> Benchmark | None:
    mark = item.get_closest_marker("measures") or item.get_closest_marker("loads")
    return _benchmark(mark.args[0]) if mark else None


def add_needs(item: pytest.Item, subjects: Collection[Subject], needs: Needs) -> None:
    if any(mark.name in _MARKERS for mark in getattr(getattr(item, "callspec", None), "marks", ())):
        for mistake in _mistakes(item, getattr(item, "fixturenames", ())):  # Of a `pytest.param`.
            raise pytest.UsageError(f"{item.name}: {mistake}")
    for probe in item.iter_markers("probe"):
        needs.probes.setdefault(probe.args[0], set()).update(subjects)
    for command in commands_of(item):
        for subject in subjects:
            needs.commands.setdefault(subject.node, {})[site_key(command)] = command
    compares = "fleet" in getattr(item, "fixturenames", ())
    for read in (read for mark in item.iter_markers("reads") for read in mark.args):
        needs.add_read(read, () if compares else subjects)


def require_sound(item: pytest.Item, fixtures: Collection[str]) -> None:
    """Stops the collection of the file with a plain message, which also comes through under -n."""
    for mistake in _mistakes(item, fixtures):
        raise pytest.Collector.CollectError(f"{item.name}: {mistake}")


def _mistakes(item: pytest.Item, fixtures: Collection[str]) -> Iterator[str]:
    for mark in item.iter_markers():
        if mark.name not in _MARKERS:
            continue
        parse, usage, fitting = _MARKERS[mark.name]
        try:
            inspect.signature(parse).bind(*mark.args, **mark.kwargs)
            parse(*mark.args, **mark.kwargs)
        except (TypeError, _Mistake) as mistake:
            yield f"{mistake}; write @pytest.mark.{usage}"
        # A whole file's marker need not fit each of its tests.
        if fitting and mark in item.own_markers and not set(fitting).intersection(fixtures):
            yield f"@pytest.mark.{mark.name} needs the fixture {' or '.join(f'`{name}`' for name in fitting)}"
    for fixture in sorted({"output", "outputs"}.intersection(fixtures)):
        if not item.get_closest_marker("command"):
            yield f"the fixture `{fixture}` needs @pytest.mark.command(...)"
    if "measurement" in fixtures and not item.get_closest_marker("measures"):
        yield "the fixture `measurement` needs @pytest.mark.measures(BENCHMARK)"
    for fixture in sorted({"load", "congestion"}.intersection(fixtures)):
        if not item.get_closest_marker("loads"):
            yield f"the fixture `{fixture}` needs @pytest.mark.loads(BENCHMARK)"
    if "output" in fixtures and sum(mark.name == "command" for mark in item.own_markers) > 1:
        yield "`output` is for one @pytest.mark.command; take `outputs` for several"


def _only(trait: str, /, *traits: str) -> None:
    for each in (trait, *traits):
        _require_among(each, TRAITS, "trait")


def _probe(name: str, /) -> None:
    _require_among(name, (*PROBES, DIAGNOSTIC.name), "probe")


def _reads(read: Read[Any], /, *reads: Read[Any]) -> None:
    for each in (read, *reads):
        if not isinstance(each, Read):
            raise _Mistake(f"{each!r} is not a Read")
        for trait in each.only:
            _require_among(trait, TRAITS, "trait")


def _measures(benchmark: Benchmark | str, /, *, fleet: bool = False) -> None:
    if not _benchmark(benchmark).in_fleet and fleet:
        raise _Mistake("this benchmark is not compared with the fleet")


def _loads(benchmark: Benchmark | str, /, *, gpus_working: bool = False) -> None:
    _benchmark(benchmark)


def _benchmark(given: object) -> Benchmark:
    """Using a site's own makes it known to the run."""
    if not isinstance(given, Benchmark):
        _require_among(given, SERIES, "benchmark")
        return SERIES[str(given)]
    try:
        register(given)
    except ValueError as error:
        raise _Mistake(error) from None
    return given


def _command(*argv: str, sudo: bool = False, timeout_s: float = 30) -> Command:
    if mistake := command_mistake(argv, sudo, timeout_s):
        raise _Mistake(mistake)
    return Command(argv, timeout_s, sudo=sudo)


def _require_among(name: object, known: Collection[str], kind: str) -> None:
    if not (isinstance(name, str) and name in known):
        raise _Mistake(f"there is no {kind} {name!r}, only {', '.join(known)}")


_MARKERS: dict[str, tuple[Callable[..., object], str, tuple[str, ...]]] = {
    "only": (_only, "only(TRAIT, ...)", ()),
    "other_hcas": (lambda: None, "other_hcas", ("port",)),
    "probe": (_probe, "probe(NAME)", (*PER_CASE, "fleet", "switches")),
    "reads": (_reads, "reads(READ, ...)", (*PER_CASE, "fleet")),
    "measures": (_measures, "measures(BENCHMARK, fleet=False)", PER_CASE),
    "loads": (_loads, "loads(BENCHMARK, gpus_working=False)", (*PER_CASE, "switches")),
    "command": (
        _command,
        "command(PROGRAM, ARGUMENT, ..., sudo=False, timeout_s=30)",
        ("output", "outputs", *PER_CASE),
    ),
}
"""Each with what takes its arguments, how it is written, and the fixtures of which it needs one."""
