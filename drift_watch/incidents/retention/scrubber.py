"""Take the values of one table's personal columns out of stored JSON, and leave all else.

The same parts, such as profiles, findings and quotes, recur in many kinds of record. Each is known
by its keys and changed alike wherever it stands, which is why the audit still replays.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from drift_watch.core.records import Json
from drift_watch.core.wording import quoted, shaped
from drift_watch.incidents.analysis.measuring import impact_basis
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.literals.in_sql import IsPersonal, names_any
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.metrics.registry import METRICS
from drift_watch.warehouse.privacy.policy import MASK, Doubts, Privacy, is_stray, rounded, shown
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.privacy.values import personal_part
from drift_watch.warehouse.profiling.fingerprint import Fingerprint
from drift_watch.warehouse.profiling.profile import KEY_SEPARATOR, ColumnProfile, TableProfile

_PROSE = ("sentence", "cause", "detail", "drift", "note", "message", "repairs", "warts", "held")
# These are keyed by the user's columns or values, so their keys mean nothing here.
_BY_COLUMN = ("columns", "values", "samples", "measures", "moves", "moved", "shares", "kinds")
_BOUNDS = ("at_least", "above", "at_most", "below")  # kinds of claim
# A finding's sentence begins with its column, and quotes values between backticks.
_SENTENCE_START = re.compile(r"(?<=[.;] )(?=[^.;:`]{1,80}: )")
_SHAPE = re.escape(shaped("A9").partition("`")[0])  # a shape is kept, also in release 1's wording
_QUOTED = re.compile(rf"({_SHAPE}|shaped like )?`[^`]*`|(?<!\w)'[^']*'(?!\w)")
_SEGMENT = re.compile(r".*(?:where|:) (.+) = $")  # before the quoted value of a segment
_NUMBER = re.compile(r"(?<![\w.,/-])-?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?(?![\w%/-]|[.,]\d)(?<!,)")
_LITERAL = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|(?<![\w.])\d[\d.]*""")
# Not a keyword argument such as `columns={...}`.
_COMPARISON = re.compile(
    r"""(?i)(?:(?!\b=[({])[=<>]+|\bin\b|\bi?like\b|\bbetween\b|\bisin\b|\bwhen\b)"""
)
_CONDITION_END = re.compile(r"(?i)(\bor\b|\band\b(?!\s*['\d])|\bthen\b|\bwhere\b|&|\|(?!\|))")


class Scrubber:
    def __init__(
        self,
        asset: str,
        privacy: Privacy,
        personal: Mapping[str, Reason],
        doubts: Doubts | None = None,
    ) -> None:
        self.asset = asset
        self.columns = {name.casefold(): reason for name, reason in personal.items()}
        self.doubts = {name.casefold(): doubt for name, doubt in (doubts or {}).items()}
        self.has_changed_a_profile = False
        self.values: set[str] = set()  # that have been taken out so far
        self._privacy = privacy
        self._texts = Texts(self.is_hidden, self.columns.__contains__, self.values)
        self._averaged = {name for name, reason in self.columns.items() if reason.allows_averages}
        self._averaged |= self.doubts.keys()

    def is_hidden(self, column: object) -> bool:
        name = column.casefold() if isinstance(column, str) else None
        return name in self.columns or name in self.doubts

    def keeps_averages(self, column: str) -> bool:
        """Whether every profile that has been scrubbed so far has kept the column's exact mean."""
        return column.casefold() in self._averaged

    def incident(self, record: Json) -> Json:
        scrubbed: Json = self.scrubbed(record, is_own=record["table"] == self.asset)
        if scrubbed == record:
            return record
        # With no values to follow, any later walk takes the column to have changed in any way.
        trace, moved = scrubbed["trace"], self._moved(record["table"], record["trace"]["reach"])
        for reach in (trace["reach"], *(model["reach"] for model in trace["verdicts"].values())):
            reach["moves"] = {c: m for c, m in reach["moves"].items() if not moved(m)}
            if self._is_within_a_hidden_value(record["table"], record["trace"]["reach"]):
                reach["within"] = None
        before, after = (impact_basis(Incident.model_validate(r)) for r in (record, scrubbed))
        if record["impact"] and record["impact"]["basis"] == before:
            scrubbed["impact"]["basis"] = after  # it could not be measured again without its repair
        return scrubbed | {"sensitive": sorted({*record["sensitive"], *self.columns})}

    def decision(self, record: Json) -> Json:
        is_own = record["record"]["subject"].startswith(f"{self.asset}.")
        is_of_the_drift = record["record"]["decision"] in ("evidence", "person")
        is_own |= is_of_the_drift and record["table"] == self.asset
        return dict(self.scrubbed(record, is_own))

    def walk(self, record: Json) -> Json:
        """Moved values get numbers in the same order, so that the walk takes the same steps."""
        scrubbed: Json = self.scrubbed(record, is_own=False)
        moved = self._moved(record["origin"], record["reach"])
        reaches = [scrubbed["reach"], *(each["reach"] for each in scrubbed["leads"])]
        lists = [moves for reach in reaches for moves in reach["moves"].values()]
        lists += [each["drifting"][2] for each in scrubbed["leads"]]
        lists = [moves for moves in lists if moved(moves)]
        literals = sorted({literal for moves in lists for move in moves for literal in move})
        numbered = {literal: f"'{MASK}{n:06}'::varchar" for n, literal in enumerate(literals)}
        for moves in lists:
            moves[:] = [[numbered[old], numbered[new]] for old, new in moves]
        if self._is_within_a_hidden_value(record["origin"], record["reach"]):
            inputs = (each["drifting"][3] for each in scrubbed["leads"])
            for within in filter(None, (*(reach["within"] for reach in reaches), *inputs)):
                within[1] = MASK
        return scrubbed

    def message(self, record: Json) -> Json:
        lines = [self._texts.plain(line) for line in record["lines"]]
        return record | {"subject": self._texts.plain(record["subject"]), "lines": lines}

    def scrubbed(self, part: Any, is_own: bool = True, key: str = "") -> Any:
        """A scrubbed copy of any JSON. `is_own` says that the columns it names are this table's."""
        if isinstance(part, list):
            return [self.scrubbed(each, is_own, key) for each in part]
        if isinstance(part, str):
            return self._text(part, is_own, key)
        if not isinstance(part, dict) or key in _BY_COLUMN:
            return deepcopy(part)
        is_own = part["asset"] == self.asset if isinstance(part.get("asset"), str) else is_own
        if {"file", "line", "text"} <= part.keys():
            return part | {"text": self._texts.code(part["text"])}
        if {"joined", "keys", "values"} <= part.keys():
            is_hit = any(map(self.is_hidden, part["keys"])) or self.values & set(part["values"])
            return part | {"values": []} if is_hit else part
        if is_own and {"version", "rows", "columns"} <= part.keys():
            return self._profile(part)
        part = self._of_this_table(part) if is_own else part
        inner = key if key == "held" else None
        part = {k: self.scrubbed(value, is_own, inner or k) for k, value in part.items()}
        return (
            _hiding_sums(part) if is_own and part.get("fingerprint") and "profile" in part else part
        )

    def _text(self, text: str, is_own: bool, key: str) -> str:
        if key in ("evidence", "data") and text.startswith("{"):  # JSON inside JSON
            before = json.loads(text)
            after = self.scrubbed(before, is_own)
            return text if after == before else json.dumps(after, ensure_ascii=False)
        if key == "source" or key.isdigit():  # a model's code, whole or by line
            return self._texts.code(text)
        return self._texts.prose(text) if is_own and key in _PROSE else text

    def _of_this_table(self, part: Json) -> Json:
        if isinstance(part.get("column"), dict) and {"run", "rows", "name"} <= part.keys():
            table = {"version": 1, "rows": part["rows"], "columns": {part["name"]: part["column"]}}
            return part | {"column": self._profile(table)["columns"][part["name"]]}
        if {"findings", "moved", "shares"} <= part.keys():
            return self._occurrence(part)
        if {"rule", "samples"} <= part.keys():
            part = part | {"samples": [self._row(row) for row in part["samples"]]}
        if {"categories", "consumers"} <= part.keys():
            return part | {"categories": [c for c in part["categories"] if not self.is_hidden(c)]}
        if part.get("segment") and "metric" in part:
            part = self._without_keys(part)
        if part.get("cause_code") == "default_for_null":
            part = self._without_default(part)
        if not self.is_hidden(part.get("column")):
            value, column = part.get("value") or "", part.get("column") or ""
            has_a_stray = "observed" in part and is_stray(value, column)
            return part | {"value": None} if has_a_stray else self._without_strays(part)
        if "metric" in part and "observed" in part:
            return self._measurement(part)
        if "breaches" in part:
            return part | {k: [*map(self._breach, part[k])] for k in ("breaches", "stale")}
        if isinstance(part.get("values"), list):  # of a violation, or of a reader's filter
            self.values.update(part["values"])
            return part | {"values": []}
        return part

    def _without_keys(self, finding: Json) -> Json:
        """The segment or key that a finding names is a value of another column."""
        [(by, value)] = finding["segment"]
        if not value or not any(map(self.is_hidden, by.split(KEY_SEPARATOR))):
            return finding
        self.values.add(value)
        return finding | {"segment": [[by, ""]], "is_confined": False}

    def _without_default(self, finding: Json) -> Json:
        """The default that took the place of nulls is one of the column's values."""
        default, column = finding["cause_parameter"], finding["column"]
        if not default or not (self.is_hidden(column) or is_stray(default, column)):
            return finding
        cause = finding["cause"].replace(quoted(default), quoted(MASK))
        return finding | {"cause": cause, "cause_parameter": None}

    def _without_strays(self, part: Json) -> Json:
        values, column = part.get("values"), part.get("column")
        is_listed = isinstance(values, list)
        return part | {"values": [shown(v, column) for v in part["values"]]} if is_listed else part

    def _profile(self, part: Json) -> Json:
        profile = TableProfile.model_validate(part)
        personal = {c: why for c in profile.columns if (why := self.columns.get(c.casefold()))}
        doubts = {c: doubt for c in profile.columns if (doubt := self.doubts.get(c.casefold()))}
        hidden, columns = self._privacy.hiding(profile, personal, doubts), dict(part["columns"])
        for name, column in hidden.columns.items():
            if column != (before := profile.columns[name]) and _may_change(before, column):
                columns[name] = column.model_dump(mode="json")
                self.has_changed_a_profile |= not before.sensitive
                self.values.update(set(before.values or ()) - set(column.values or ()))
            if self.is_hidden(name) and column.distinct and not _has_exact_mean(column):
                self._averaged.discard(name.casefold())
        of_rows = {n for n in ("segments", "entities") if getattr(hidden, n) != getattr(profile, n)}
        return part | {"columns": columns} | hidden.model_dump(mode="json", include=of_rows)

    def _occurrence(self, part: Json) -> Json:
        kept: Json = {}
        for key in ("moved", "shares"):
            found = {column: _strings_in(entries) for column, entries in part[key].items()}
            lost = {c: [v for v in found[c] if self.is_hidden(c) or is_stray(v, c)] for c in found}
            gone = {column for column in found if self.is_hidden(column) or lost[column]}
            self.values.update(*lost.values())
            kept[key] = {column: part[key][column] for column in found if column not in gone}
        for repair in part["repairs"]:
            if self.is_hidden(repair["column"]):
                self.values.update(_strings_in(repair["respelt"]))
        repairs = [r for r in part["repairs"] if self.values.isdisjoint(_strings_in(r["respelt"]))]
        return part | kept | {"repairs": repairs}

    def _measurement(self, part: Json) -> Json:
        if part["metric"] != "format" and part.get("value"):
            self.values.add(part["value"])
            part = part | {"value": None}
        reveals = METRICS[part["metric"]].reveals
        is_an_average = reveals == "average" and not part.get("check")
        if not reveals or (is_an_average and self.keeps_averages(part["column"])):
            return part
        relative = Measurement.model_validate(part).relative().model_dump(mode="json")
        is_done = MASK in part.get("sentence", "") and part | relative == part
        if "sentence" in part and not is_done:
            figures = part["observed"], part["expected"]
            relative["sentence"] = self._texts.without_figures(part["sentence"], *figures)
        return part | relative

    def _breach(self, part: Json) -> Json:
        """Mask the values that break a documented claim, however that is worded."""
        figure = re.sub(r"`.*`", MASK, part["figure"])
        numbers = _NUMBER.findall(figure)
        # A lone number may be an extreme or a fraction. Counts of rows come in pairs: "3 of 200".
        if len(numbers) == 1:
            is_fraction = part["kind"] == "unit" and not numbers[0].replace(",", "").isdecimal()
            figure = _NUMBER.sub(MASK, figure) if is_fraction or part["kind"] in _BOUNDS else figure
        return part | {"figure": figure}

    def _row(self, row: Json) -> Json:
        return {c: v and (MASK if self.is_hidden(c) else shown(v, c)) for c, v in row.items()}

    def _is_within_a_hidden_value(self, origin: str, reach: Json) -> bool:
        within = reach.get("within")
        return bool(within and origin == self.asset and self.is_hidden(within[0]))

    def _moved(self, origin: str, reach: Json) -> Callable[[list[list[str]]], bool]:
        """A test of whether some moves, at the origin or below, may be of this table's values."""
        is_here = origin == self.asset and any(map(self.is_hidden, reach["moves"]))
        others = [m for c, m in reach["moves"].items() if not self.is_hidden(c)]

        def is_personal(moves: list[list[str]]) -> bool:
            return (is_here and moves not in others) or any(map(personal_part, _strings_in(moves)))

        return is_personal


def _hiding_sums(version: Json) -> Json:
    before = Fingerprint.model_validate(version["fingerprint"])
    after = before.hiding(TableProfile.model_validate(version["profile"]))
    return version if after == before else version | {"fingerprint": after.model_dump(mode="json")}


def _may_change(before: ColumnProfile, after: ColumnProfile) -> bool:
    """Only a column that may be personal, or one with personal values among its others."""
    return after.may_be_personal or after.sensitive == before.sensitive


def _has_exact_mean(column: ColumnProfile) -> bool:
    return column.mean is not None and column.mean != rounded(column.mean)


def _strings_in(part: Any) -> list[str]:
    if isinstance(part, list | dict):
        inside = part.values() if isinstance(part, dict) else part
        return [text for each in inside for text in _strings_in(each)]
    return [part] if isinstance(part, str) else []


@dataclass
class Texts:
    is_hidden: IsPersonal
    is_personal: IsPersonal
    values: Collection[str]  # the known values of the hidden columns; more may be added
    _reworded: dict[str, str] = field(default_factory=dict)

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
        line, is_about_one = self.prose(line), names_any(line, self.is_hidden)
        known = (v.strip() for v in self.values if is_about_one or personal_part(v))
        for value in sorted((v for v in known if v and v in line), key=len, reverse=True):
            line = re.sub(rf"(?<![\w.,]){re.escape(value)}(?![\w%]|[.,]\d)", MASK, line)
        return line

    def code(self, text: str) -> str:
        """Mask personal literals in a piece of source, which may be too short to parse."""
        return "".join(map(self._condition, _CONDITION_END.split(text)))

    def _sentence(self, sentence: str) -> str:
        subject, colon, _ = sentence.partition(": ")
        is_about_one = self.is_hidden(subject) if colon else names_any(sentence, self.is_hidden)

        def masked(match: re.Match[str]) -> str:
            value = match[0][1:-1]
            segment = _SEGMENT.search(sentence, 0, match.start())
            is_personal = is_about_one or personal_part(value, subject if colon else "")
            if segment and names_any(segment[1], self.is_hidden):
                is_personal = True
            return f"{match[0][0]}{MASK}{match[0][0]}" if is_personal and not match[1] else match[0]

        return _QUOTED.sub(masked, sentence)

    def _condition(self, text: str) -> str:
        test = _COMPARISON.search(text) if names_any(text, self.is_personal) else None

        def masked(match: re.Match[str]) -> str:
            value = match[0].strip("'\"")
            is_known = (value != match[0] and value in self.values) or personal_part(value)
            is_compared = test and match.start() > test.start() and not self.is_hidden(value)
            return "…" if is_known or is_compared else match[0]

        return _LITERAL.sub(masked, text)
