"""Which way each limit points, to tell a looser value from a stricter one."""

from railcheck.inventory.schema import Limits, Tolerance

_FLOORS = ("_pct", "_busbw")
"""A result must reach these. Every other limit, and each tolerance, is a ceiling."""


def limit_values(limits: Limits) -> dict[str, float | None]:
    """By key, as in `fleet_tolerance_pct.rdma`. None is a limit that is off."""
    values: dict[str, float | None] = {}
    for key, value in limits:
        if key.endswith("_tolerance_pct"):
            values |= {f"{key}.{family}": getattr(value, family, None) for family in Tolerance.model_fields}
        else:
            values[key] = value
    return values


def is_looser(key: str, value: float | None, than: float | None) -> bool:
    if value is None or than is None:
        return value is None and than is not None
    return value < than if key.endswith(_FLOORS) else value > than


def in_words(value: float | None) -> str:
    return "off" if value is None else f"{value:g}"
