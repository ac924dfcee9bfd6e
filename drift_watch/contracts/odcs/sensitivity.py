"""Whether a contract marks a field as personal or otherwise sensitive."""

import re
from typing import Any

from drift_watch.warehouse.privacy.markings import is_marked

_PUBLIC = re.compile(r"public|open|no[nt]?[-_ ]?(pii|personal|sensitive)")
# Customers' addresses are often just `internal`, so that level settles nothing.
_UNCLASSIFIED = ("", "internal", "none", "unclassified")


def is_sensitive(element: dict[str, Any]) -> bool | None:
    """None if the contract does not say. A field with a sensitive part is sensitive itself."""
    parts = [*element.get("properties", ()), *element.get("map", {}).values()]
    parts += [element["items"]] if "items" in element else []
    custom = {
        _snake_case(each.get("property", "")): each.get("value")
        for each in element.get("customProperties", ())
    }
    is_tagged = is_marked(map(_snake_case, element.get("tags", ())), custom)
    if is_tagged or element.get("encryptedName") or any(map(is_sensitive, parts)):
        return True
    level = element.get("classification", "").strip().lower()
    return None if level in _UNCLASSIFIED else not _PUBLIC.fullmatch(level)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
