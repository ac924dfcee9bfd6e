"""A contract's ECMA-262 patterns, rewritten so that every regex engine gives the same verdict.

Engines differ on `\\b`, `\\d`, `\\s`, `.`, `$` and more, so those are spelt out in code points.
"""

import re
import string
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

Flavor = Literal["python", "postgres", "java", "re2", "posix"]
Ranges = tuple[tuple[int, int], ...]


class _Token(NamedTuple):
    kind: Literal["set", "open", "close", "or", "repeat", "anchor", "backreference"]
    text: str = ""
    ranges: Ranges = ()


def _merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


def _of(characters: str) -> Ranges:
    return _merged((ord(each), ord(each)) for each in characters)


def _inverse(ranges: Ranges) -> Ranges:
    lows = (0, *(high + 1 for _, high in ranges))
    highs = (*(low - 1 for low, _ in ranges), sys.maxunicode)
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


_LINE_BREAKS = "\n\r\u2028\u2029"
_SPACES = _of(f"\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff{_LINE_BREAKS}")
_CLASSES = {
    "d": _of(string.digits),
    "w": _of(f"{string.ascii_letters}{string.digits}_"),
    "s": _merged((*_SPACES, (0x2000, 0x200A))),
}
_CLASSES |= {name.upper(): _inverse(ranges) for name, ranges in _CLASSES.items()}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "0": "\0", "b": "\b"}
_CHARACTER = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\c[A-Za-z]|\\0[0-9]|\\.|."
)
_TOKEN = re.compile(
    r"(?P<repeat>(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??)"
    r"|(?P<open>\((?:\?(?:[:=!]|<[=!]|P?<\w+>))?)|(?P<close>\))|(?P<or>\|)"
    r"|(?P<anchor>[$^]|\\[bBAZz])|(?P<backreference>\\[1-9][0-9]*)"
    rf"|(?P<set>\[(?:\\.|[^]\\])*\]|{_CHARACTER})",
    re.DOTALL,
)
_IN_A_CLASS = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_WORD = "[0-9A-Z_a-z]"
_BOUNDARIES = {
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_ENDS = {"python": r"\Z", "java": r"\z", "re2": r"\z", "postgres": "$", "posix": "$"}
_MOST_REPEATS = 255  # that POSIX promises, and that Postgres takes


@lru_cache(maxsize=256)
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile an ECMA-262 pattern for Python. Raises ValueError, which says what is wrong."""
    try:
        return re.compile(_written(_tokens(pattern), "python"))
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(getattr(error, "msg", "it is too large")) from None


def translated(pattern: str, flavor: Flavor) -> str | None:
    """Return the pattern in a regex engine's own syntax, or None if it cannot express it."""
    if flavor == "python":
        return compiled(pattern).pattern
    tokens = _tokens(pattern)
    if any(t.kind == "backreference" or t.text in ("(?<=", "(?<!") for t in tokens):
        return None
    if (
        (flavor != "java" and _most_repeats(tokens) > _MOST_REPEATS)
        or (flavor == "re2" and any(token.text in _LOOKAROUNDS for token in tokens))
        or (flavor == "posix" and not _is_posix(pattern))
    ):
        return None
    if flavor in ("java", "re2"):  # or it might start a match in the middle of a character
        return rf"\A(?s:.*?)(?:{_written(tokens, flavor)})"
    return _written(tokens, flavor)


def _tokens(pattern: str) -> list[_Token]:
    """Split the pattern. A leading `(?i)`, `\\A` and `\\z` are not ECMA-262, but are accepted."""
    ignores_case = pattern.startswith("(?i)")
    tokens, groups, may_repeat = list[_Token](), list[str](), False
    for match in _TOKEN.finditer(pattern.removeprefix("(?i)")):
        token = _Token(match.lastgroup, match[0])  # type: ignore[arg-type]
        if token.kind == "set":
            token = _Token("set", ranges=_set(token.text, ignores_case))
        elif token.kind == "repeat" and not may_repeat:
            raise ValueError(f"the {token.text} at position {match.start()} has nothing to repeat")
        elif token.kind == "backreference" and ignores_case:
            raise ValueError("it has both (?i) and a backreference")
        may_repeat = token.kind in ("set", "backreference")
        if token.kind == "open":
            groups.append(token.text)
        elif token.kind == "close" and groups:
            may_repeat = groups.pop() not in _LOOKAROUNDS
        tokens.append(token)
    return tokens


def _set(text: str, ignores_case: bool) -> Ranges:
    if text == ".":
        return _inverse(_of(_LINE_BREAKS))
    if text in ("[", "\\"):
        raise ValueError(f"a {text} is left open")
    if re.match(r"\[.*\[:\^?[a-z]+:\]$", text):
        raise ValueError("classes such as [:alpha:] are POSIX, not ECMA-262")
    is_class, is_negated = text.startswith("["), text.startswith("[^")
    ranges = _merged(_in_class(text[1 + is_negated : -1])) if is_class else _character(text)
    if ignores_case:
        cased = (s for s in _cases() if any(a <= ord(c) <= b for c in s for a, b in ranges))
        ranges = _merged((*ranges, *_of("".join(cased))))
    return _inverse(ranges) if is_negated else ranges


@cache
def _cases() -> list[str]:
    """The letters that share a capital. ECMA-262 takes none outside ASCII for one inside it."""
    letters = defaultdict[str, str](str)
    for letter in map(chr, range(0x10000)):
        if letter.upper().isascii() == letter.isascii():
            letters[letter.upper()] += letter
    return [each for capital, each in letters.items() if each[1:] and not capital[1:]]


def _in_class(text: str) -> Iterator[tuple[int, int]]:
    for first, last in _IN_A_CLASS.findall(text):
        if not last:
            yield from _character(first)
        elif first[1:] in _CLASSES or last[1:] in _CLASSES:  # as in [\w-.], which is no range
            yield from (*_character(first), *_of("-"), *_character(last))
        elif (low := _character(first)[0][0]) <= (high := _character(last)[0][0]):
            yield low, high
        else:
            raise ValueError(f"the range {first}-{last} is backwards")


def _character(text: str) -> Ranges:
    name = text[1:]
    if not name or not (name.isascii() and name[0].isalnum()):
        return _of(text[-1])
    if name in _CLASSES or name in _CONTROLS:
        return _CLASSES.get(name) or _of(_CONTROLS[name])
    if name[0] == "c" and name[1:]:
        return _of(chr(ord(name[1]) % 32))
    if name[0] in "ux" and name[1:]:
        units = "".join(chr(int(unit[1:], 16)) for unit in name.split("\\"))
        return _of(units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
    raise ValueError(f"the escape {text} is not in ECMA-262 5.1")


def _most_repeats(tokens: list[_Token]) -> int:
    """The largest repeat count in the pattern. Nested counts multiply."""
    most, last = [1], 1
    for token in tokens:
        if token.kind == "open":
            most.append(1)
        elif token.kind == "repeat":
            last *= max([1, *map(int, re.findall(r"\d+", token.text))])
        else:
            last = most.pop() if token.kind == "close" else 1
        most[-1] = max(most[-1], last if token.kind != "open" else 1)
    return most[0]


def _is_posix(pattern: str) -> bool:
    """Whether Snowflake can run it. It counts matches, and an empty one may not count."""
    tokens = _tokens(pattern)
    listed = (_shorter(token.ranges)[1] for token in tokens if token.kind == "set")
    return (
        not any(token.text in (*_LOOKAROUNDS, *_BOUNDARIES) for token in tokens)
        and all(r and all(a and not (a < 0xE000 and b >= 0xD800) for a, b in r) for r in listed)
        and not compiled(pattern).search("")
    )


def _written(tokens: list[_Token], flavor: Flavor) -> str:
    def written(token: _Token) -> str:
        match token.kind:
            case "set":
                return _written_set(token.ranges, flavor)
            case "open" if token.text not in _LOOKAROUNDS:
                captures = flavor == "python" and token.text != "(?:"
                return "(" if captures or flavor == "posix" else "(?:"
            case "repeat" if flavor != "python":  # laziness cannot change whether it matches
                return token.text[0] + token.text[1:].removesuffix("?")
            case "anchor" if flavor == "re2" and token.text in _BOUNDARIES:
                return token.text
            case "anchor":
                start = "^" if token.text in ("^", r"\A") else None
                return start or _BOUNDARIES.get(token.text, _ENDS[flavor])
            case "backreference":  # to a group that took no part, it matches nothing at all
                return f"(?({token.text[1:]}){token.text})"
        return token.text

    return "".join(map(written, tokens))


def _shorter(ranges: Ranges) -> tuple[str, Ranges]:
    is_negated = not ranges or (ranges[0][0] == 0 and _inverse(ranges))
    return ("^", _inverse(ranges)) if is_negated else ("", ranges)


def _written_set(ranges: Ranges, flavor: Flavor) -> str:
    negation, ranges = _shorter(ranges)
    if flavor == "posix":
        return _posix_set(negation, ranges)

    def written(code: int) -> str:
        if code < 128 and chr(code).isalnum():
            return chr(code)
        return rf"\x{{{code:x}}}" if flavor in ("java", "re2") else rf"\U{code:08x}"

    parts = (written(a) if a == b else f"{written(a)}-{written(b)}" for a, b in ranges)
    return f"[{negation}{''.join(parts)}]"


def _posix_set(negation: str, ranges: Ranges) -> str:
    """A POSIX class has no escapes: `]` must come first, `-` last, and `^` anywhere but first."""
    if not negation and ranges in (_of("^"), _of("-^")):
        return r"\^" if ranges == _of("^") else "[-^]"
    special = {c for c in "]\\^-" if any(low <= ord(c) <= high for low, high in ranges)}
    plain = _inverse(_merged((*_inverse(ranges), *_of("]\\^-"))))
    middle = "".join(chr(a) if a == b else f"{chr(a)}-{chr(b)}" for a, b in plain)
    last = "".join(c for c in "\\^-" if c in special).replace("\\", "\\\\")
    return f"[{negation}{']' * (']' in special)}{middle}{last}]"
