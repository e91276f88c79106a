"""One node's raw record. Reading from it cites what was read, and says why when there is nothing to read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from railcheck.judge.checking import NOT_MADE, NotChecked, cite_file, cite_output
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import Remembered
from railcheck.judge.facts.packages import PACKAGES, way_to_get
from railcheck.judge.facts.read import Read
from railcheck.judge.records import NodeRecord
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import Unreadable

T = TypeVar("T")

OR_OUT_OF_SCOPE = "or list the check under `out_of_scope`"

_TOOLS_FAULTS = ("tool-missing", "sudo-missing", "output-unreadable", "vm-hides-pcie-state")
_ALTERNATIVES = {"mstconfig": "mlxconfig or mstconfig", "mstlink": "mlxlink or mstlink"}


def unreadable(what: str) -> NotChecked:
    return NotChecked(f"{what}; look on the node, {OR_OUT_OF_SCOPE}", cause="output-unreadable")


def not_installed(what: str, *, in_image: bool = False) -> NotChecked:
    if in_image:
        return NotChecked(
            f"the image has no {what}; add {PACKAGES.get(what, 'it')} to it", cause="tool-missing"
        )
    way_out = way_to_get(what.rpartition("/")[2])
    advice = f"{way_out}, add its folder under `path`, {OR_OUT_OF_SCOPE}"
    return NotChecked(f"{what} is not installed; {advice}", cause="tool-missing")


def hidden_by_vm(what: str) -> NotChecked:
    advice = "check it on the hypervisor, and set `virtual_machines: true`"
    return NotChecked(f"a virtual machine does not show {what}; {advice}", cause="vm-hides-pcie-state")


@contextmanager
def where_tools_work(*, asked: bool) -> Iterator[None]:
    """Unless the inventory asks for it, a check that cannot read its facts is only listed as not made."""
    __tracebackhide__ = True
    try:
        yield
    except NotChecked as refusal:
        if asked or refusal.cause not in _TOOLS_FAULTS:
            raise
        raise NotChecked(str(refusal).partition("; ")[0], cause=NOT_MADE) from None


@contextmanager
def reading_fields() -> Iterator[None]:
    """For output whose fields are parsed only when they are asked for."""
    try:
        yield
    except Unreadable as error:
        raise unreadable(str(error)) from None


class Evidence:
    def __init__(self, node: str, record: NodeRecord) -> None:
        self.node = node
        self._record = record
        self._parsed: dict[tuple[str, object], Remembered[Any]] = {}

    @property
    def record(self) -> NodeRecord:
        if lost := self._record.lost:
            raise NotChecked(lost.message, cause=lost.cause, at=Subject(self.node))
        return self._record

    def optional_file(self, path: str) -> str | None:
        content = self.record.files.get(path)
        if content is not None:
            cite_file(self.node, path, content)
        return content

    def file(self, path: str) -> str:
        content = self.optional_file(path)
        if content is None:
            raise unreadable(f"{path} could not be read")
        return content

    def parse_file(self, path: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(self.file(path))
        except Unreadable as error:
            raise unreadable(f"{path}: {error}") from None

    def link(self, path: str) -> str | None:
        target = self.record.links.get(path)
        if target is not None:
            cite_file(self.node, path, f"-> {target}")
        return target

    def files_in(self, folder: str) -> list[str]:
        """The names of those that were read."""
        return self._files_by_folder.get(folder, [])

    def links_in(self, folder: str) -> list[str]:
        return self._links_by_folder.get(folder, [])

    def attempt(self, key: str) -> Output | None:
        """The last try of a command, however it went. Nothing is cited."""
        outputs = self.record.outputs
        return outputs.get(keys.as_root(key)) or outputs.get(key)

    def output(self, key: str) -> Output:
        """A command that ran to its end, with any exit code."""
        output = self.attempt(key)
        if output is None:
            raise unreadable(f"{key} was not gathered")
        cite_output(self.node, output)
        program = output.argv[0].rpartition("/")[2]
        if output.problem == "missing":
            raise not_installed(_ALTERNATIVES.get(program, program), in_image=bool(output.within))
        if output.problem == "no-sudo":
            advice = f"allow it through passwordless sudo, {OR_OUT_OF_SCOPE}"
            raise NotChecked(f"{program} needs root; {advice}", cause="sudo-missing")
        if output.problem:
            raise unreadable(f"{program} did not finish ({output.problem})")
        return output

    def parse(self, key: str, parse: Callable[[str], T], *, any_exit: bool = False) -> T:
        """With `any_exit`, for tools that fail as part of their answer, both streams are parsed."""
        output = self.output(key)
        if not (output.ok or any_exit):
            last_line = (output.stderr.strip() or output.stdout.strip()).rpartition("\n")[2][:200]
            raise unreadable(f"{output.argv[0]} exited with {output.exit_code}: {last_line!r}")
        with reading_fields():
            return parse(output.text if any_exit else output.stdout)

    def read(self, read: Read[T]) -> T:
        return self.parse(read.key, read.parse, any_exit=read.any_exit)

    def remembered(self, key: str, parse: Callable[[str], T]) -> T:
        """As `parse` with `any_exit`, for output that many checks read."""
        if (key, parse) not in self._parsed:
            self._parsed[key, parse] = Remembered(lambda: self.parse(key, parse, any_exit=True))
        value: T = self._parsed[key, parse].recall()
        return value

    def transcript(self, key: str) -> str:
        """A command and what it printed, as in a terminal. Empty if it printed nothing."""
        output = None if self._record.lost else self.attempt(key)
        return f"$ {output.command_line}\n{output.text}" if output and output.text else ""

    def listing(self, *folders: str) -> str:
        """Every file read below these folders, as `grep -r` shows them."""
        prefixes = tuple(f"{folder}/" for folder in folders)
        files = sorted(item for item in self._record.files.items() if item[0].startswith(prefixes))
        return "\n".join(f"{path}:{line}" for path, content in files for line in content.splitlines())

    @cached_property
    def _files_by_folder(self) -> dict[str, list[str]]:
        return _by_folder(self.record.files)

    @cached_property
    def _links_by_folder(self) -> dict[str, list[str]]:
        return _by_folder(self.record.links)


def _by_folder(paths: Mapping[str, str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders[folder].append(name)
    return folders
