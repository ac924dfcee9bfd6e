"""Whether a contract marks a field as personal or otherwise sensitive."""

import re
from typing import Any

from drift_watch.yaml_file import BOOLEANS

_WORDS = {"pii", "phi", "pci", "spi", "gdpr", "personal", "sensitive", "sensitivity"}
_WORDS |= {"confidential", "restricted", "secret"}
_NEGATIONS = {"no", "non", "not", "false", "none"}
_PUBLIC = ("public", "open")
_UNCLASSIFIED = ("", "internal", "none", "unclassified")
_LEVEL_PROPERTIES = {"classification", "sensitivity"}


def is_sensitive(element: dict[str, Any]) -> bool | None:
    """None if the contract does not say. A field with a sensitive part is sensitive itself."""
    parts = [*element.get("properties", ()), *element.get("map", {}).values()]
    parts += [element["items"]] if "items" in element else []
    markings = [
        _of_level(element.get("classification", "")),
        *(True for tag in element.get("tags", ()) if _names_a_marking(tag)),
        *map(_of_custom_property, element.get("customProperties", ())),
        *(True for part in parts if is_sensitive(part)),
        True if element.get("encryptedName") else None,
    ]
    return max((marking for marking in markings if marking is not None), default=None)


def _of_level(level: str) -> bool | None:
    """Customers' addresses are often just `internal`, so that level settles nothing."""
    words = _words(level)
    if level.strip().lower() in _PUBLIC or (words & _WORDS and words & _NEGATIONS):
        return False
    return None if level.strip().lower() in _UNCLASSIFIED else True


def _of_custom_property(custom: dict[str, Any]) -> bool | None:
    name, value = str(custom.get("property", "")), str(custom.get("value") or "")
    if _words(name) & _LEVEL_PROPERTIES:
        return BOOLEANS.get(value.lower(), _of_level(value))
    if _names_a_marking(name):  # as in `pii: true` or `piiType: email`
        return BOOLEANS.get(value.lower(), _of_level(value)) or None
    return None


def _names_a_marking(label: str) -> bool:
    words = _words(label)
    return bool(words & _WORDS) and not words & _NEGATIONS


def _words(label: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", label)}
