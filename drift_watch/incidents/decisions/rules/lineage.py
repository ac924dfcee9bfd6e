"""Rules for Evidence, Another round and Person decides."""

from datetime import datetime

from drift_watch.incidents.decisions.inputs import EvidenceInput, PersonInput, RoundInput
from drift_watch.incidents.decisions.rules.proof import CannotTell, no, yes
from drift_watch.incidents.decisions.tree import Answer


def parsed_use(question: EvidenceInput) -> Answer | CannotTell:
    if question.quote.by_model:
        return CannotTell("not_parsed")
    use = question.quote.use
    return no("only_selects") if use == "select" else yes(use)


def unchecked_dependants(question: RoundInput) -> Answer:
    dependants = (dependant for fed in question.affected.values() for dependant in fed)
    if all(dependant.checked for dependant in dependants):
        return no("nothing_left")
    return yes("dependants_unchecked")


def publication_dates(question: PersonInput) -> Answer | CannotTell:
    dates = [report.published for report in question.reports]
    if any(isinstance(date, datetime) for date in dates):
        return yes("published")
    return CannotTell("date_unknown") if "unknown" in dates else no("nothing_published")
