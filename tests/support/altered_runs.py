"""Change a run's evidence into what nodes would have printed, where the simulator has no such fault."""

import hashlib
import re


def alter(run, files, pattern, replacement):
    """In the JSON text of the evidence files that match the glob. The checksums follow."""
    changes = 0
    for path in (run.folder / "evidence").glob(files):
        text, made = re.subn(pattern, replacement, path.read_text())
        _rewrite(run, path, text)
        changes += made
    assert changes, f"{files} has no {pattern}"


def drop_last(run, files):
    """As if the last round whose file matches the glob had never run."""
    _rewrite(run, max((run.folder / "evidence").glob(files)), "[]")


def _rewrite(run, path, text):
    """The list of sums holds the file's, and results.json holds the list's."""
    name = path.relative_to(run.folder / "evidence").as_posix()
    sums, results = run.folder / "evidence/SHA256SUMS", run.folder / "results.json"
    old_line, old_sum = f"{_sha256(path)}  {name}", _sha256(sums)
    path.write_text(text)
    sums.write_text(sums.read_text().replace(old_line, f"{_sha256(path)}  {name}"))
    results.write_text(results.read_text().replace(old_sum, _sha256(sums)))


def _sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
