"""Decisions 2 and 4: follow the drift down the lineage, one round of dependants at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from drift_watch.core.records import Record
from drift_watch.incidents.decisions import inputs
from drift_watch.incidents.decisions.tree import Decides, DecisionRecord
from drift_watch.incidents.facts import ModelVerdict, Trace, Verdict
from drift_watch.incidents.triage.evidence import EvidenceSource, UsageEvidence
from drift_watch.lineage.code import READER_VERSION
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.logic import EVERYTHING, AssumptionCode, Input, Quote, Reach

TREATS_ALIKE = "it treats the old and the new value alike"
FILTERS_OUT = "it filters those rows out"

_CLEAR = ModelVerdict(verdict="clear")
_GRAVEST_FIRST = get_args(Verdict)


class WalkRecord(Record):
    """All that it takes to walk again, without the code or the deciders."""

    origin: str
    reach: Reach
    parents: dict[str, tuple[str, ...]]  # of all that lies below the origin
    leads: tuple[UsageEvidence, ...]
    decisions: tuple[int, ...]  # their ids
    verdicts: dict[str, Verdict]
    unchecked: tuple[str, ...]


@dataclass
class _ModelEvaluation:
    """What was found of one model, in one round."""

    model: str
    inputs: list[Input]
    verdict: ModelVerdict | None
    evidence: list[UsageEvidence] = field(default_factory=list)
    decisions: list[DecisionRecord] = field(default_factory=list)
    false_quotes: list[Quote] = field(default_factory=list)
    found: list[ModelVerdict] = field(default_factory=list)  # for each input


@dataclass
class Walk:
    """The walk from one origin. Call `gather_evidence` and `decide_another_round` until over."""

    graph: LineageGraph
    evidence: EvidenceSource
    tree: Decides
    origin: str
    reach: Reach  # at the origin
    drift: str  # in words, for the deciders

    def __post_init__(self) -> None:
        origin, reach = self.origin, self.reach
        self._reaches = {origin: reach}
        # By model: the part of its reach that rests on no assumption, and what the rest rests on.
        self._proved = {origin: reach}
        self._assumptions: dict[str, str] = {}
        self._evaluated: set[tuple[str, Input]] = set()
        self._verdicts: dict[str, ModelVerdict] = {}
        self._evaluations: list[_ModelEvaluation] = []
        self._frontier = [origin]  # affected in the last round, or more widely than before
        self._rounds = 0
        self.decisions: list[DecisionRecord] = []
        self.is_over = not self.graph.dependants(origin)

    def to_the_end(self) -> Trace:
        """Take all the remaining rounds, and return the result."""
        while not self.is_over:
            self.gather_evidence()
            self.decide_another_round()
        return self.trace()

    def gather_evidence(self) -> None:
        """One round: evaluate each dependant of the frontier on the inputs that are new to it."""
        self._rounds += 1
        models = {model for name in self._frontier for model in self.graph.dependants(name)}
        evaluations = [
            _ModelEvaluation(m, self._new_inputs(m), self._verdicts.get(m)) for m in sorted(models)
        ]
        self.tree.each(self._evaluate, evaluations)
        self._evaluations += evaluations
        self._frontier = []
        for evaluation in evaluations:
            model, verdict = evaluation.model, evaluation.verdict
            self._evaluated.update((model, drifting) for drifting in evaluation.inputs)
            self.decisions += evaluation.decisions
            for found in evaluation.found:
                if assumption := model if found.verdict == "assumed" else found.rests_on:
                    self._assumptions.setdefault(model, assumption)
                else:
                    self._proved[model] = self._proved.get(model, Reach()) | found.reach
            if verdict and evaluation.inputs:
                self._verdicts[model] = verdict
                if verdict.reach != self._reaches.get(model, Reach()):
                    self._reaches[model] = verdict.reach
                    self._frontier.append(model)

    def decide_another_round(self) -> None:
        affected = {
            model: tuple(
                inputs.Dependant(name=name, checked=not self._new_inputs(name))
                for name in self.graph.dependants(model)
            )
            for model in self._frontier
        }
        question = inputs.RoundInput(affected=affected)
        records = self.tree.decide(f"round {self._rounds}", question, None, self._rounds)
        self.decisions += records
        # A cautious "continue" cannot go on when there is nowhere to go.
        self.is_over = records[-1].action == "stop" or not self._waiting()

    def trace(self) -> Trace:
        waiting, below = self._waiting(), self.graph.descendants(self.origin)
        unchecked = waiting | self.graph.descendants(*waiting)
        clear = {name for name, model in self._verdicts.items() if model.verdict == "clear"}
        verdicts = {n: v for n, v in self._verdicts.items() if not (n in clear and n in unchecked)}
        return Trace(
            reach=self._reaches[self.origin],
            rounds=self._rounds,
            verdicts=verdicts,
            unchecked=tuple(self.graph.upstream_first(unchecked - verdicts.keys())),
            unreached=tuple(sorted(below - unchecked - verdicts.keys())),
            false_quotes=tuple(quote for each in self._evaluations for quote in each.false_quotes),
            reader_version=READER_VERSION,
        )

    def record(self, decisions: Sequence[int]) -> WalkRecord:
        trace, below = self.trace(), self.graph.descendants(self.origin)
        known = {self.origin, *below}
        return WalkRecord(
            origin=self.origin,
            reach=trace.reach,
            parents={
                name: tuple(parent for parent in self.graph[name].parents if parent in known)
                for name in sorted(below)
            },
            leads=tuple(evidence for each in self._evaluations for evidence in each.evidence),
            decisions=tuple(decisions),
            verdicts={name: model.verdict for name, model in trace.verdicts.items()},
            unchecked=trace.unchecked,
        )

    def _waiting(self) -> set[str]:
        fed = (model for name in self._frontier for model in self.graph.dependants(name))
        return {model for model in fed if self._new_inputs(model)}

    def _new_inputs(self, model: str) -> list[Input]:
        parents = self.graph[model].parents
        reaching = (each for p in parents for each in self._reaches.get(p, Reach()).inputs(p))
        return [drifting for drifting in reaching if (model, drifting) not in self._evaluated]

    def _evaluate(self, evaluation: _ModelEvaluation) -> None:
        """Evaluate one model. It changes only its argument, so models can be done in parallel."""
        for drifting in evaluation.inputs:
            known = evaluation.verdict
            if known and known.verdict == "exposed" and known.reach.rows and not known.reach.within:
                return
            evaluation.evidence.append(evidence := self.evidence.find(evaluation.model, drifting))
            found = self._verdict_from(evaluation, evidence)
            persists = found.verdict != "clear" and self.graph[evaluation.model].keeps_history
            is_seen = found.verdict in ("exposed", "carries")
            rests_on = self._assumption_behind(drifting) if is_seen else None
            update = {"through": drifting.table, "persists": persists, "rests_on": rests_on}
            evaluation.found.append(found.model_copy(update=update))
            evaluation.verdict = _graver(known, evaluation.found[-1])

    def _assumption_behind(self, drifting: Input) -> str | None:
        is_proved = self._proved.get(drifting.table, Reach()).includes(drifting.column)
        return None if is_proved else self._assumptions.get(drifting.table)

    def _verdict_from(self, evaluation: _ModelEvaluation, evidence: UsageEvidence) -> ModelVerdict:
        for candidate in evidence.candidates:
            quote = candidate.quote
            if not candidate.is_in_source:
                evaluation.false_quotes.append(quote)
                continue
            evaluation.decisions += self._ask(evidence, quote)
            if evaluation.decisions[-1].assumed:
                return assumed(
                    "undecided",
                    "it could not be decided whether the quoted line uses the drifted data",
                    quote,
                )
            if evaluation.decisions[-1].action == "accept":
                return ModelVerdict(
                    verdict="exposed", reach=evidence.reach, quotes=(quote,), span=evidence.span
                )
        if evidence.unreadable:  # a language model can show a use, but not that there is none
            return assumed(evidence.code, evidence.unreadable)
        if evidence.has_more:
            return assumed(
                "undecided", "the retry limit was reached before all of its code was checked"
            )
        only_selects = all(candidate.quote.use == "select" for candidate in evidence.candidates)
        if evidence.reach.columns or (evidence.reach and only_selects):
            quotes = tuple(c.quote for c in evidence.candidates[:1] if c.is_in_source)
            return ModelVerdict(verdict="carries", reach=evidence.reach, quotes=quotes)
        if evidence.candidates or evidence.reach:
            return assumed(
                "undecided",
                "the parser found a use of the drifted data, but the decision model disagreed",
            )
        if evidence.alike:
            return ModelVerdict(verdict="clear", quotes=(evidence.alike,), reason=TREATS_ALIKE)
        if evidence.left_out:
            return ModelVerdict(verdict="clear", quotes=(evidence.left_out,), reason=FILTERS_OUT)
        return _CLEAR

    def _ask(self, evidence: UsageEvidence, quote: Quote) -> list[DecisionRecord]:
        drift = self.drift
        if evidence.drifting.table != self.origin:
            drift += f" It reaches this model through {evidence.drifting}."
        question = inputs.EvidenceInput(drift=drift, quote=quote)

        def widen() -> inputs.WideEvidenceInput:
            source = self.evidence.source(evidence.model, quote)
            return inputs.WideEvidenceInput(**dict(question), source=source)

        subject = f"{evidence.model}, on {evidence.drifting}"
        return self.tree.decide(subject, question, widen, self._rounds)


def assumed(code: AssumptionCode, reason: str, *quotes: Quote) -> ModelVerdict:
    """The verdict for a model that could not be shown to be either exposed or clear."""
    return ModelVerdict(
        verdict="assumed", reach=EVERYTHING, quotes=quotes, reason=reason, code=code
    )


def _graver(known: ModelVerdict | None, new: ModelVerdict) -> ModelVerdict:
    """Over several inputs a model takes the gravest verdict, and passes on what any reaches."""
    if known is None:
        return new
    first, second = sorted(
        (known, new), key=lambda model: (_GRAVEST_FIRST.index(model.verdict), bool(model.rests_on))
    )
    quotes = first.quotes + second.quotes if first.verdict == second.verdict else first.quotes
    update = {"reach": known.reach | new.reach, "quotes": tuple(dict.fromkeys(quotes))}
    if not first.reason and first.verdict == second.verdict:
        first = first.model_copy(update={"reason": second.reason, "code": second.code})
    return first.model_copy(update=update | {"span": known.span | new.span})
