"""Keeping what `functools.cached_property` has stored out of pickles."""

from dataclasses import fields
from typing import Any


def without_caches(instance: Any) -> dict[str, Any]:
    """The state of a dataclass: its fields alone."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
