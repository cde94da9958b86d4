"""Cache keys."""

import hashlib

import msgspec


def fingerprint(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:24]
