"""Take personal values out of stored sentences and quoted code."""

import math
import re
from collections.abc import Collection

from drift_watch.lineage.literals.in_sql import IsPersonal, names_any
from drift_watch.warehouse.privacy.policy import MASK
from drift_watch.warehouse.privacy.values import personal_part

# A finding's sentence begins with its column, and quotes values between backticks.
_SENTENCE_START = re.compile(r"(?<=[.;] )(?=[^.;:`]{1,80}: )")
_QUOTED = re.compile(r"(shaped like )?`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_NUMBER = re.compile(r"(?<![\w.,/-])-?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?(?![\w%/-]|[.,]\d)(?<!,)")
_LITERAL = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|(?<![\w.])\d[\d.]*""")
# Not a keyword argument such as `columns={...}`.
_COMPARISON = re.compile(
    r"""(?i)(?:(?!\b=[({])[=<>]+|\bin\b|\bi?like\b|\bbetween\b|\bisin\b|\bwhen\b)"""
)
_CONDITION_END = re.compile(r"(?i)(\bor\b|\band\b(?!\s*['\d])|\bthen\b|\bwhere\b|&|\|(?!\|))")


class Texts:
    def __init__(
        self, is_hidden: IsPersonal, is_personal: IsPersonal, values: Collection[str]
    ) -> None:
        """`values` are the known values of the hidden columns, and may grow."""
        self._is_hidden = is_hidden
        self._is_personal = is_personal
        self._values = values
        self._reworded: dict[str, str] = {}

    def prose(self, text: str) -> str:
        """Mask the quoted values in sentences about findings, violations and repairs."""
        for before, after in self._reworded.items():
            text = text.replace(before, after)
        return "".join(map(self._sentence, _SENTENCE_START.split(text)))

    def without_figures(self, sentence: str, *figures: float) -> str:
        """Mask these figures in a finding's sentence, and later wherever a record repeats it."""

        def masked(match: re.Match[str]) -> str:
            number = float(match[0].replace(",", ""))  # it was rounded to four digits
            return MASK if any(math.isclose(number, f, rel_tol=1e-3) for f in figures) else match[0]

        subject, colon, rest = sentence.partition(": ")
        return self._reworded.setdefault(sentence, subject + colon + _NUMBER.sub(masked, rest))

    def plain(self, line: str) -> str:
        """Mask the known values in a line of an alert, where nothing quotes them."""
        line, is_about_one = self.prose(line), names_any(line, self._is_hidden)
        known = (v.strip() for v in self._values if is_about_one or personal_part(v))
        for value in sorted((v for v in known if v and v in line), key=len, reverse=True):
            line = re.sub(rf"(?<![\w.,]){re.escape(value)}(?![\w%]|[.,]\d)", MASK, line)
        return line

    def code(self, text: str) -> str:
        """Mask personal literals in a piece of source, which may be too short to parse."""
        return "".join(map(self._condition, _CONDITION_END.split(text)))

    def _sentence(self, sentence: str) -> str:
        subject, colon, _ = sentence.partition(": ")
        is_about_one = self._is_hidden(subject) if colon else names_any(sentence, self._is_hidden)

        def masked(match: re.Match[str]) -> str:
            value = match[0][1:-1]
            is_personal = is_about_one or personal_part(value, subject if colon else "")
            return f"{match[0][0]}{MASK}{match[0][0]}" if is_personal and not match[1] else match[0]

        return _QUOTED.sub(masked, sentence)

    def _condition(self, text: str) -> str:
        test = _COMPARISON.search(text) if names_any(text, self._is_personal) else None

        def masked(match: re.Match[str]) -> str:
            value = match[0].strip("'\"")
            is_known = (value != match[0] and value in self._values) or personal_part(value)
            is_compared = test and match.start() > test.start() and not self._is_hidden(value)
            return "…" if is_known or is_compared else match[0]

        return _LITERAL.sub(masked, text)
