from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Subject:
    """What a check is about: a node, or one of its ports or GPUs."""

    node: str
    hca: str | None = None
    """`PortSpec.label`."""
    gpu: int | None = None

    def __str__(self) -> str:
        gpu = None if self.gpu is None else f"GPU {self.gpu}"
        return " ".join(name for name in (self.node, self.hca, gpu) if name)
