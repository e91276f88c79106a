"""Reads an inventory file and its cabling plan."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from railcheck.inventory import crosschecks, schema_errors, workbook, yaml_tree
from railcheck.inventory.bounds import MAX_CABLING_MIB, MAX_INVENTORY_MIB
from railcheck.inventory.cabling import with_cables
from railcheck.inventory.cabling_table import Row, csv_rows, workbook_rows
from railcheck.inventory.defaults import limit_sources, with_launcher, with_profile
from railcheck.inventory.model import Inventory, InventoryError, Uplink
from railcheck.inventory.names import check_names
from railcheck.inventory.nodes import build_nodes
from railcheck.inventory.problems import KeyPath, Problems, quoted
from railcheck.inventory.profiles import PROFILES
from railcheck.inventory.schema import Document, KubernetesTransport
from railcheck.inventory.text_file import read_bytes, read_text


def load(path: Path) -> Inventory:
    """Raises InventoryError, with a line for each problem."""
    path = Path(os.path.expanduser(path))
    problems = Problems(path)
    try:
        text = read_text(problems, MAX_INVENTORY_MIB)
    except OSError as error:
        raise InventoryError(
            f"{path}: cannot read the inventory: {error.strerror}. Check the path."
        ) from None
    written = _validated(yaml_tree.parse(text, problems), problems)
    document = _with_absolute_paths(with_launcher(with_profile(written)), path.absolute().parent)

    check_names(document, problems)
    crosschecks.check_settings(document, problems)
    before = problems.count
    nodes = build_nodes(written, problems)
    excluded: dict[str, str] = {}
    # A refused entry's nodes would otherwise be reported again, as unknown.
    if problems.count == before:
        crosschecks.check_rails(document, nodes, problems)
        crosschecks.check_nvlink_domains(nodes, problems)
        crosschecks.check_exemptions(document, nodes, problems)
        excluded = crosschecks.excluded_nodes(document, nodes, problems)
    digest = hashlib.sha256(text.encode())
    uplinks: tuple[Uplink, ...] = ()
    if document.cabling:
        plan_problems = Problems(document.cabling)
        try:
            plan, rows = _read_plan(plan_problems, document.cabling_encoding)
        except OSError as error:
            problems.stop(
                ("cabling",),
                f"cannot read {document.cabling}: {error.strerror}. Paths are relative to the inventory.",
            )
        problems.raise_if_any()
        nodes, uplinks = with_cables(nodes, rows, plan_problems)
        plan_problems.raise_if_any()
        digest.update(plan)
    problems.raise_if_any()

    limit_lines = {key: problems.line_of(("limits", key)) for key in written.limits.model_fields_set}
    included = {name: node for name, node in nodes.items() if name not in excluded}
    sources = limit_sources(document, limit_lines)
    return Inventory(
        path.absolute(), document, included, sources, digest.hexdigest(), excluded, nodes, uplinks
    )


def _read_plan(problems: Problems, encoding: str | None) -> tuple[bytes, Iterator[Row]]:
    if problems.file.suffix.lower() in workbook.SUFFIXES:
        content = read_bytes(problems, MAX_CABLING_MIB)
        return content, workbook_rows(content, problems)
    advice = "Or name its encoding in the inventory: `cabling_encoding: windows-1252` or `utf-16`."
    text = read_text(problems, MAX_CABLING_MIB, encoding, advice)
    return text.encode(), csv_rows(text, problems)


def _validated(tree: yaml_tree.Tree, problems: Problems) -> Document:
    if not isinstance(tree.data, dict):
        problems.stop((), "this is not an inventory. It needs the keys version, cluster, fabric and nodes.")
    version = str(tree.data.get("version"))
    # Before the schema, whose complaints about a later format's keys would mislead.
    if version.isdecimal() and version.lstrip("0") not in ("", "1"):
        problems.stop(("version",), f"this railcheck reads version 1, not {version}. Upgrade railcheck.")
    crosschecks.check_blanks(tree.blank, problems)
    try:
        document = Document.model_validate(tree.data)
    except ValidationError as error:
        schema_errors.report(error, problems)
        raise problems.error() from None
    profiles: dict[KeyPath, str | None] = {("profile",): document.profile}
    profiles |= {("nodes", index, "profile"): entry.profile for index, entry in enumerate(document.nodes)}
    for key, name in profiles.items():
        if name is not None and name not in PROFILES:
            problems.stop(key, f"{quoted(name)} is not a profile. Choose from {', '.join(PROFILES)}.")
    return document


def _with_absolute_paths(document: Document, folder: Path) -> Document:
    """Those on the controller. Paths on the nodes stay as written."""

    def absolute(path: Path | None) -> Path | None:
        return path and folder / os.path.expanduser(path)

    ssh, nccl = document.ssh, document.nccl
    ssh = ssh.model_copy(
        update={key: absolute(getattr(ssh, key)) for key in ("key", "known_hosts", "config")}
    )
    if nccl.kubernetes:
        kubernetes = nccl.kubernetes.model_copy(update={"kubeconfig": absolute(nccl.kubernetes.kubeconfig)})
        nccl = nccl.model_copy(update={"kubernetes": kubernetes})
    if pods := document.node_pods:
        transport = KubernetesTransport(
            kubernetes=pods.model_copy(update={"kubeconfig": absolute(pods.kubeconfig)})
        )
        document = document.model_copy(update={"transport": transport})
    site_checks = tuple(map(absolute, document.site_checks))
    return document.model_copy(
        update={"ssh": ssh, "nccl": nccl, "cabling": absolute(document.cabling), "site_checks": site_checks}
    )
