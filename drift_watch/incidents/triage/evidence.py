"""The lines of a model that may use a drifted input, each checked against the source."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from drift_watch.core.records import Record
from drift_watch.incidents.decisions.tree import CallError, CodeReader, ModelCall
from drift_watch.lineage import logic
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Code, Python, Sql
from drift_watch.lineage.literals.masking import masked, masked_line
from drift_watch.lineage.logic import AssumptionCode, Input, Quote, Reach, TimeReach, Unreadable
from drift_watch.lineage.sql.tables import words_of

MAX_QUOTES = 4  # the first candidate, and three retries
_MOST_QUOTED = 300


class CandidateQuote(Record):
    quote: Quote
    is_in_source: bool


class UsageEvidence(Record):
    """What the analyzer, or a language model, found of one input in one model."""

    model: str
    drifting: Input
    candidates: tuple[CandidateQuote, ...] = ()  # best first; none if the input is not used
    has_more: bool = False
    reach: Reach = Reach()
    span: TimeReach = TimeReach()
    alike: Quote | None = None
    left_out: Quote | None = None
    unreadable: str | None = None  # why the parsers could not read it
    code: AssumptionCode = "unreadable"
    reader: str | None = None  # the language model that was asked instead
    call: ModelCall | None = None
    failure: str | None = None  # of that call


class EvidenceSource(Protocol):
    def find(self, model: str, drifting: Input) -> UsageEvidence: ...

    def source(self, model: str, quote: Quote) -> str: ...


@dataclass
class AnalyzerEvidence:
    """Literals that a model compares with a personal column are masked in all that it gives."""

    analyzer: ColumnAnalyzer
    reader: CodeReader | None = None
    is_personal: Callable[[str, str], bool] = lambda _model, _name: False

    def __post_init__(self) -> None:
        self._masked: dict[str, Code] = {}
        # Models are evaluated in threads, and neither the analyzer nor `ast.parse` allows that.
        self._parsing = threading.RLock()

    def find(self, model: str, drifting: Input) -> UsageEvidence:
        with self._parsing:
            reading = self.analyzer.read(model, drifting)
        if isinstance(reading, Unreadable):
            evidence = UsageEvidence(model=model, drifting=drifting, reach=logic.EVERYTHING)
            why = {"unreadable": reading.reason, "code": reading.code}
            return evidence.model_copy(update={**why, **self._read_by_model(model, drifting)})
        code, shown = reading.code, partial(self._shown, model, reading.code)
        return UsageEvidence(
            model=model,
            drifting=drifting,
            candidates=tuple(
                CandidateQuote(quote=shown(quote), is_in_source=code.holds(quote))
                for quote in reading.quotes[:MAX_QUOTES]
            ),
            has_more=len(reading.quotes) > MAX_QUOTES,
            reach=reading.reach,
            span=reading.span,
            alike=reading.alike and shown(reading.alike),
            left_out=reading.left_out and shown(reading.left_out),
        )

    def source(self, model: str, quote: Quote) -> str:
        with self._parsing:
            code = self.analyzer.code_of(model)
            assert code, "it has been quoted"
            lines = self._masked_code(model, code).text.split("\n")
            return "\n".join(lines[number - 1] for number in code.own_lines([quote]))

    def line_naming(self, model: str, word: str) -> Quote | None:
        """The first line of the model's own code that has the word, outside a comment."""
        if (code := self.analyzer.code_of(model)) is None:
            return None
        lines = ((n, re.split("--|# ", line)[0]) for n, line in code.own_lines().items())
        number = next((n for n, line in lines if word in words_of(line)), None)
        return self._shown(model, code, code.quote(number, "read")) if number else None

    def _masked_code(self, model: str, code: Code) -> Code:
        with self._parsing:
            if model not in self._masked:
                text = masked(code, partial(self.is_personal, model))
                self._masked[model] = replace(code, text=text)
            return self._masked[model]

    def _shown(self, model: str, code: Code, quote: Quote) -> Quote:
        """The quote with personal values masked. A line may begin inside a string or a list."""
        is_of_template = isinstance(code, Sql) and code.template and not quote.compiled
        if isinstance(code, Sql | Python) and Code.holds(code, quote) and not is_of_template:
            text = self._masked_code(model, code).line(code.line_of(quote))[:_MOST_QUOTED]
        else:
            with self._parsing:
                text = masked_line(quote.text, partial(self.is_personal, model))
        return quote.model_copy(update={"text": text})

    def _read_by_model(self, model: str, drifting: Input) -> dict[str, object]:
        with self._parsing:
            code, reader = self.analyzer.code_of(model), self.reader
            if not (reader and isinstance(code, Sql | Python)):
                return {}
            numbers, code = code.own_lines(), self._masked_code(model, code)
        shown = {n: line for n, line in Code.own_lines(code).items() if n in numbers}
        try:
            lines, call = reader.lines_using(str(drifting), shown)
        except CallError as error:
            return {"reader": reader.model, "call": error.call, "failure": error.code}
        candidates = []
        for line in lines[:MAX_QUOTES]:
            text = line.text.strip()[:_MOST_QUOTED]
            quote = Quote(file=code.file, line=line.number, text=text, use=line.use)
            if isinstance(code, Python):  # the line may be in another of its files
                quote = code.quote(line.number, line.use).model_copy(update={"text": text})
            is_true = line.number in shown and Code.holds(code, quote)
            # What goes on is the source's own line, never the model's words.
            quote = code.quote(line.number, line.use) if is_true else quote
            quote = quote.model_copy(update={"by_model": True})
            candidates.append(CandidateQuote(quote=quote, is_in_source=is_true))
        return {"reader": reader.model, "call": call, "candidates": tuple(candidates)}
