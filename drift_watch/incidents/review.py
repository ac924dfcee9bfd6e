"""What a person tells incidents: which ones are meant, and an answer, a snooze or a repair."""

import re
from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import now
from drift_watch.core.state.store import Store, Transaction
from drift_watch.incidents import records
from drift_watch.incidents.facts import OperatorAction, OperatorActionKind, Reply, Review
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lifecycle import IncidentLifecycle
from drift_watch.incidents.severity import severity_of
from drift_watch.lineage.impact.repair import Repair, checked_expression, columns_in
from drift_watch.monitoring.records import state_of

MAX_TEXT = 2000
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)


def signed(field: str, text: str) -> str:
    """The name or reason that a person gave. Raises if it is empty or too long."""
    if text.strip() in ("", "NAME", "WHY"):  # as the note's command has them
        raise DriftWatchError(f"This needs a {field}. In a terminal, give it with --{field}.")
    if len(text) > MAX_TEXT:
        raise DriftWatchError(f"The {field} is longer than {MAX_TEXT:,} characters.")
    return text.strip()


def review(
    store: Store, ids: Sequence[int], reply: Reply, assets: Sequence[str], name: str, reason: str
) -> list[Incident]:
    """Record an answer for all of the incidents, or for none, and return them."""
    name, reason = signed("name", name), signed("reason", reason)
    with store.write() as tx:
        incidents = [_unmerged(tx, number) for number in ids]
        for incident in incidents:
            subjects = _subjects(incident, reply, assets)
            answer = Review(reply=reply, name=name, reason=reason)
            answers = [answer.model_copy(update={"asset": subject}) for subject in subjects]
            if problem := _contradiction(incident, answers):
                raise DriftWatchError(f"Incident {incident.id} {problem} Nothing was recorded.")
            IncidentLifecycle(tx).apply(incident, *answers)
    return incidents


def consequence(incident: Incident) -> str:
    """In words, what its latest answer did besides being recorded. Empty if nothing."""
    latest, said = incident.reviews[-1], []
    older = [review for review in incident.reviews if review.at < latest.at]
    before = incident.model_copy(update={"reviews": older})
    if (earlier := before.review_of(latest.asset)) and earlier.reply != latest.reply:
        said.append(f"It replaces the answer {_spelt(earlier.reply)}.")
    if before.state == "settled" and incident.state != "settled":
        said.append("It reopens the incident.")
    if before.is_answered("not_defect") and not incident.is_answered("not_defect"):
        said.append("Everything loaded since the earlier answer will be checked again.")
    return " ".join(said)


def _contradiction(incident: Incident, answers: Sequence[Review]) -> str | None:
    """Why the answers cannot be taken, in words that follow the incident's name."""
    reply, verdict = answers[0].reply, incident.review_of(None)
    if incident.is_withdrawn:
        return "was withdrawn, because its rows were only late."
    if verdict and incident.is_harmless:
        advice = "If it is a defect after all, answer that first."
        problem = f"was answered {_spelt(verdict.reply)}, so no report needs an answer. {advice}"
        return problem if answers[0].asset else None
    after = incident.model_copy(update={"reviews": [*incident.reviews, *answers]})
    is_repeat = all(incident.is_answered(reply, answer.asset) for answer in answers)
    if incident.state == after.state == "settled" and not is_repeat:
        return f"is settled, and the answer {_spelt(reply)} would not reopen it."
    if after.is_harmless and incident.is_restating:
        return f"is being restated, which contradicts {_spelt(reply)}. Wait until that has ended."
    return None


def _spelt(reply: Reply) -> str:
    return reply.replace("_", "-")


def handle(
    store: Store,
    ids: Sequence[int],
    action: OperatorActionKind,
    name: str,
    owner: str | None = None,
    until: datetime | None = None,
) -> list[Incident]:
    """Acknowledge, snooze or release the incidents, and return them."""
    name = signed("name", name)
    if action == "snooze" and (until is None or until <= now()):
        raise DriftWatchError("A snooze needs an end date in the future.")
    with store.write() as tx:
        incidents = [_unmerged(tx, number) for number in ids]
        for incident in incidents:
            whose = (owner or incident.platform_owner) if action == "acknowledge" else None
            if whose and whose not in incident.owners:
                problem = unknown("owner", whose, incident.owners)
                raise DriftWatchError(f"Incident {incident.id}: {problem}")
            done = OperatorAction(action=action, name=name, owner=whose, until=until)
            IncidentLifecycle(tx).apply(incident, done)
    return incidents


def _unmerged(tx: Transaction, number: int) -> Incident:
    incident = records.load(tx, number)
    if incident.merged_into:
        raise DriftWatchError(f"Incident {number} is now part of incident {incident.merged_into}.")
    return incident


def _subjects(incident: Incident, reply: Reply, assets: Sequence[str]) -> list[str | None]:
    """What each of the answers is about. `all` stands for every affected report."""
    if list(assets) == ["all"] and "all" not in incident.trace.verdicts and incident.reports:
        assets = list(incident.reports)
    return [_subject(incident, reply, asset) for asset in [*assets] or [""]]


def _subject(incident: Incident, reply: Reply, asset: str) -> str | None:
    """The report that an answer is about, or None if it is about the incident itself."""
    if reply in ("defect", "not_defect", "one_off"):
        if asset:
            raise DriftWatchError(
                f"{reply!r} applies to the entire incident. Leave out the report."
            )
        return None
    affected = [*incident.reports, *incident.trace.affected]
    if not asset:
        choices = ", ".join(incident.reports or affected) or "none is affected"
        raise DriftWatchError(f"Name the report that {reply!r} is about: {choices}.")
    if asset in (*incident.trace.verdicts, *incident.trace.unreached) and asset not in affected:
        why = f"Incident {incident.id} does not affect {asset}. No answer is needed."
        raise DriftWatchError(why)
    if asset not in affected:
        problem = unknown("affected asset", asset, affected)
        raise DriftWatchError(f"Incident {incident.id}: {problem}")
    return asset


def give_repair(store: Store, number: int, subject: str, expression: str, dialect: str) -> None:
    """Record how a column should be corrected. The sensor then has the impact measured again."""
    expression = checked_expression(expression, dialect)
    with store.write() as tx:
        incident = records.load(tx, number)
        wanted = subject.removeprefix(f"{incident.table}.")
        every = state_of(tx, incident.table).columns
        known = every or incident.columns
        column = next((name for name in known if name.casefold() == wanted.casefold()), None)
        if column is None:
            raise DriftWatchError(f"{incident.table}: {unknown('column', wanted, known)}")
        for name in columns_in(expression, dialect) if every else ():
            if name.casefold() not in map(str.casefold, known):
                raise DriftWatchError(f"The repair names an {unknown('column', name, known)}")
        if not incident.reach.includes(column):
            drifted = ", ".join(incident.columns)
            raise DriftWatchError(f"Incident {incident.id} is about {drifted}, not {column}.")
        if incident.is_origin_fixed or incident.state == "settled":
            raise DriftWatchError(f"Incident {incident.id} has no drift left to repair.")
        IncidentLifecycle(tx).apply(incident, Repair(column=column, expression=expression))


def select(
    store: Store,
    text: str,
    table: str | None = None,
    severity: str | None = None,
    *,
    settled_too: bool = False,
) -> list[int]:
    """The ids that the text names. `all` and ranges take only unsettled ones, unless asked."""
    with store.read() as tx:
        eligible = {i.id: i for i in (records.every if settled_too else records.unsettled)(tx)}
        chosen = dict(eligible) if text.strip() == "all" else {}
        for part in () if text.strip() == "all" else text.split(","):
            if not (ends := _RANGE.fullmatch(part.strip())):
                raise DriftWatchError(
                    f"{text!r} is not a list of incidents. Write 3, 3,5,8-12 or all."
                )
            if ends[2] is None:
                chosen[int(ends[1])] = records.load(tx, int(ends[1]))
            else:
                chosen |= {n: i for n, i in eligible.items() if int(ends[1]) <= n <= int(ends[2])}
    tables = {incident.table for incident in chosen.values()}
    if table and tables and table not in tables:
        raise DriftWatchError(f"Of those incidents: {unknown('table', table, tables)}")
    of_table = (incident for incident in chosen.values() if table in (None, incident.table))
    found = [each.id for each in of_table if severity in (None, severity_of(each).level)]
    if not found:
        raise DriftWatchError(f"No {'' if settled_too else 'unsettled '}incident matches that.")
    return sorted(found)
