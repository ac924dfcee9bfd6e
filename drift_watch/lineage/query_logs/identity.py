"""Tell apart the readers behind one account, and guess what kind each is."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

ReaderKind = Literal["job", "dashboard", "notebook"]

# Of a tag with keys, only these name a reader. Others, such as a run's id, change with every query.
_NAMING_KEY = re.compile(
    r"name|(?!.*(run|attempt))(.*[_/.-])?(app|application|service|tool|job|dag|task|pipeline|flow"
    r"|workflow|model|node|asset|dashboard|workbook|report|notebook|script|consumer)"
    r"([_-]?(name|id|key|luid|slug|title))?"
)
_PAIR = re.compile(r"""([\w/.-]+)\s*[=:]\s*(?:'([^']*)'|([^,;|&]+?)(?=\s+[\w/.-]+=|[,;|&]|$))""")
_COMMENTER_PAIR = re.compile(r"([\w-]+)='([^']*)'")
_OF_ONE_RUN = re.compile(
    r"(?i)<[^<>]*>|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{24,}\b|\bv?\d+(\.\d+){2,}"
    r"|\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z]*)?|(?<!\d)20\d{6}(T?\d{4,6})?(?!\d)"
)
_DRIVER = re.compile(r"psql|psycopg\d?|.*jdbc driver|\[unknown\]|null|none", re.IGNORECASE)
_TOOLS: dict[ReaderKind, re.Pattern[str]] = {
    "notebook": re.compile(r"notebook|jupyter|ipykernel|ipynb|colab|\bhex\b|deepnote|rstudio"),
    "dashboard": re.compile(r"dashboard|looker|tableau|metabase|superset|power ?bi|grafana|redash"),
    "job": re.compile(r"\b(airflow|dbt|dagster|prefect|cron|dag|job|etl|nightly|hourly)\b"),
}
_LONGEST_NAME, _LONGEST_TAG = 200, 2000


def reader_name(user: str, tag: str, comments: Iterable[str]) -> str:
    """The account and, after a slash, what stays the same in its tag."""
    label = _of_tag(tag[:_LONGEST_TAG]) if tag else ""
    label = label or next(filter(None, map(_of_comment, comments)), "")
    user = user or "unknown"
    label = "" if label == user else label.removeprefix(f"{user}/")
    return f"{user}/{label}"[:_LONGEST_NAME] if label else user


def tool_named_in(text: str) -> ReaderKind | None:
    words = re.sub(r"[_/.-]", " ", text.lower())
    return next((kind for kind, tools in _TOOLS.items() if tools.search(words)), None)


@lru_cache(maxsize=8192)
def _of_tag(tag: str) -> str:
    if (pairs := _json_in(tag)) is not None:
        return _of_pairs(pairs)
    pairs = {key: quoted or bare for key, quoted, bare in _PAIR.findall(tag)}
    label = ("=" in tag and _of_pairs(pairs)) or _steady(tag)
    return "" if _DRIVER.fullmatch(label) else label


def _of_comment(comment: str) -> str:
    """As dbt writes them, in JSON, or as sqlcommenter does. A remark is no tag."""
    if "{" in comment:
        return _of_pairs(_json_in(comment) or {})
    return _of_pairs({key: unquote(value) for key, value in _COMMENTER_PAIR.findall(comment)})


def _json_in(text: str) -> Mapping[str, object] | None:
    with suppress(ValueError, RecursionError):
        return dict(json.loads(text[text.index("{") : text.rindex("}") + 1]))
    return None


def _of_pairs(pairs: Mapping[str, object]) -> str:
    names = []
    for key, value in sorted(pairs.items()):
        if isinstance(value, dict):
            inner = {f"{key}_{k}": v for k, v in value.items() if not isinstance(v, dict)}
            names.append(_of_pairs(inner))
        elif value and isinstance(value, str | int) and _is_naming(key):
            names.append(_steady(str(value)) or str(value))  # a dashboard's id may be a UUID
    return "/".join(dict.fromkeys(filter(None, names)))


@lru_cache(maxsize=8192)
def _is_naming(key: str) -> bool:
    return bool(_NAMING_KEY.fullmatch(key.lower()))


@lru_cache(maxsize=8192)
def _steady(tag: str) -> str:
    return " ".join(_OF_ONE_RUN.sub("", tag).split()).strip(" _-:/.[]()")
