"""Identities and noise as hashes of names, so that no value depends on what was computed before it."""

import struct
from hashlib import blake2b
from uuid import UUID

_FOUR_WORDS = struct.Struct("4H")


def _digest(key: str, size: int = 8) -> bytes:
    return blake2b(key.encode(), digest_size=size).digest()


def bits(key: str, count: int) -> int:
    return int.from_bytes(_digest(key), "big") >> (64 - count)


def uuid(key: str) -> str:
    return str(UUID(bytes=_digest(key, 16), version=4))


def uniform(key: str) -> float:
    return bits(key, 53) / 2**53


def normal(key: str) -> float:
    """Bell-shaped, with mean 0 and standard deviation 1, and never beyond 3.5."""
    total: int = sum(_FOUR_WORDS.unpack(_digest(key)))
    return (total / 65535 - 2) * 3**0.5
