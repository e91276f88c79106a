"""The image that holds a node's benchmarks, and what Kubernetes said as it started the node's pod."""

from railcheck.inventory.schema import Container, Document
from railcheck.judge.checking import NotChecked, cite_output
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import Evidence, not_installed
from railcheck.judge.subject import Subject
from railcheck.tools import containers

_TOLD = {
    "container-image-missing": "{runtime} does not have the image {image}",
    "container-denied": "{runtime} refuses this login",
    "container-failed": "{runtime} cannot start {image}",
}


def require_container(container: Container | None, evidence: Evidence) -> None:
    """Alike for every node that has the same trouble, so that they all make one finding."""
    trial, at = evidence.attempt(reads.CONTAINER_TRIAL.key) if container else None, Subject(evidence.node)
    if container is None or trial is None or trial.ok:
        return
    cite_output(evidence.node, trial)
    if trial.problem == "missing":
        raise not_installed(container.runtime)
    # With a device to pass on, Docker 20 only says "unknown server OS" when its daemon refuses.
    inspected = evidence.attempt(reads.image_digest(container.runtime, container.image, sudo=False).key)
    if "unknown server OS" in trial.text and inspected and not inspected.ok:
        cite_output(evidence.node, trial := inspected)
    cause = "container-denied" if trial.problem == "no-sudo" else containers.why_not_started(trial.text)
    message = _TOLD[cause].format(runtime=container.runtime, image=container.image)
    pull = evidence.attempt(keys.IMAGE_PULL)
    if failed := trial if cause == "container-failed" else pull if pull and not pull.ok else None:
        cite_output(evidence.node, failed)
        said = [line for line in failed.text.splitlines() if line.strip() and "--help" not in line]
        message += f": {said[-1][:300] if said else failed.problem or f'exit status {failed.exit_code}'}"
    raise NotChecked(message, cause=cause, at=at)


def image_digest(document: Document, evidence: Evidence) -> str | None:
    """A file or a folder has none."""
    if container := document.container:
        read = reads.image_digest(container.runtime, container.image, sudo=container.sudo)
        return if_known(lambda: evidence.read(read))
    return (
        if_known(lambda: evidence.parse(keys.POD_STATE, containers.parse_digest))
        if document.node_pods
        else None
    )


def gpu_holders(evidence: Evidence) -> str:
    """The other pods that hold GPUs of the node."""
    output = evidence.attempt(keys.POD_STATE)
    return output.stdout.partition("\n")[2].strip() if output else ""
