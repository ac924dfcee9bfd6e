"""The tags and properties by which teams mark a column as personal, in dbt and in Dagster."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_PERSONAL = re.compile(
    r"((is|has|contains)_)?(pii|phi|pci|gdpr|personal|sensitive|confidential|restricted|secret)"
    r"(?!_(free|safe|reviewed)$)(_\w+)?"
)
_LEVEL = re.compile(r"(data_)?(classification|sensitivity|privacy)(_level)?")
_POLICY = re.compile(r"(masking_policy|policy_tags|column_mask)")
_NO = {"", "false", "n", "no", "none", "non_pii", "public", "0", "[]", "{}"}


def is_marked(tags: Iterable[object], properties: Mapping[str, object]) -> bool:
    """Whether a column's tags or its properties, such as `pii: true`, say that it is personal."""

    def says_so(key: str, value: str) -> bool:
        if _LEVEL.fullmatch(key):
            return bool(_PERSONAL.fullmatch(value)) or value == "high"
        return bool(_PERSONAL.fullmatch(key) or _POLICY.fullmatch(key)) and value not in _NO

    split = (str(tag).partition(":") for tag in tags)
    pairs = [*properties.items(), *((k, v or True) for k, _, v in split)]
    return any(says_so(_plain(key), _plain(value)) for key, value in pairs)


def marked_in_dbt(described: Mapping[str, Any]) -> Iterator[str]:
    """The columns of a manifest's model or source that are marked as personal."""
    for name, column in (described.get("columns") or {}).items():
        for part in (column, column.get("config") or {}):  # from dbt 1.10, they are under config
            if is_marked(part.get("tags") or (), {**part, **(part.get("meta") or {})}):
                yield name.strip('"`')


def _plain(text: object) -> str:
    return re.sub(r"[ -]", "_", str(text).strip().casefold())
