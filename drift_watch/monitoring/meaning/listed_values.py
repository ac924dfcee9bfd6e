"""The values that documentation lists as all there are: in a sentence, as bullets or in a table."""

import re

_INTRODUCTION = re.compile(
    r"\b(?:one of(?: (?:the following|these)(?: \w+)?)?|either"
    r"|(?:allowed|accepted|valid|possible|permitted) (?:values?|codes|options)(?: (?:are|is))?"
    r"|(?:values|options|enum)(?: are|(?=:))|(?:can|must|will) (?:only )?be(?! one of| either))"
    r"[ \t]*(?::|- )?",
    re.IGNORECASE,
)
_OPEN_ENDED = re.compile(
    r"\b(?:e\.g|etc\b|such as|for example|and so on|others\b|includ)|\.\.\.|…", re.IGNORECASE
)
_QUOTED = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|(?<!\w)'([^'\n]+)'|[“\u2018]([^”\u2019\n]+)""")
_SEPARATOR = re.compile(r",? (?:or|and) |[,|/]")
_ROW = re.compile(
    r"\s*(?:\||[-*+] )\s*[*`'\"]*([^|:=(*`'\"\n]+?)(?:\s*(?:[|:=(*`'\"]|$)| [-\u2013\u2014] )"
)
_RULE = re.compile(r"\s*\|?[ :]*-{2,}[-|: ]*$")
_CODE = re.compile(r"(?<![\w=])['\"`]?(\w{1,3})['\"`]? ?= ?[^\W\d]")
_FLAG = re.compile(r"\b(Y)/(N)\b|\b([01]) if [^.;]{1,100}[,;] (?:and )?([01]) (?:otherwise|if not)")
_NO_VALUE = {"null", "empty", "missing", "blank"}


def listed_values(meaning: str) -> tuple[str, tuple[str, ...]] | None:
    """The words that list them, and the values."""
    for match in _INTRODUCTION.finditer(meaning):
        rest = meaning[match.end() :]
        if rest.lstrip(" \t").startswith("\n") and (values := _rows(rest)):
            return f"{match[0]} {', '.join(values)}", values
        passage = re.split(r"(?<!e\.g)\.(?:\s|$)|;\s|\n\s*\n", rest)[0]
        is_loose = match[0].lower().rstrip(": ").endswith(" be")
        values = _in_passage(passage, must_be_quoted=is_loose)
        if len(values) > 1 and not _OPEN_ENDED.search(passage):
            return match[0] + passage, values
    if flag := _FLAG.search(meaning):
        return flag[0], tuple(filter(None, flag.groups()))
    codes = tuple(_CODE.findall(meaning))
    return (meaning, codes) if len(codes) > 1 and not _OPEN_ENDED.search(meaning) else None


def _in_passage(passage: str, *, must_be_quoted: bool) -> tuple[str, ...]:
    if quoted := ["".join(groups) for groups in _QUOTED.findall(passage)]:
        return tuple(quoted)
    plain = re.sub(r"(?<=\w) \([^()]*\)", "", " ".join(passage.split()))
    items = [item.partition("=")[0].strip(" ()[]{}") for item in _SEPARATOR.split(plain)]
    items = [item for item in items if item and item.lower() not in _NO_VALUE]
    is_prose = any(len(item.split()) > 3 or re.match(r"(?:an?|the) \w", item) for item in items)
    return () if must_be_quoted or is_prose else tuple(items)


def _rows(text: str) -> tuple[str, ...]:
    values: list[str] = []
    for line in filter(None, (" ".join(line.split())[:200] for line in text.splitlines())):
        if _RULE.match(line):
            values.clear()  # what came before it was the table's heading
        elif row := _ROW.match(line):
            values.append(row[1])
        else:
            break
    return tuple(values) if len(values) > 1 else ()
