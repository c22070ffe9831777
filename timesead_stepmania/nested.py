"""Nested settings as plain dictionaries."""

from collections.abc import Iterator, Mapping
from typing import Any


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """A plain copy in which later layers win. Mappings merge, and keys keep the order they first came in."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                value = merged(result[key], value) if isinstance(result.get(key), Mapping) else merged(value)
            result[key] = _plain(value)
    return result


def leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not a mapping, with its dotted path."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [merged(item) if isinstance(item, Mapping) else _plain(item) for item in value]
    return value
