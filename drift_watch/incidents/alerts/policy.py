"""Which messages are due, given the incidents and what has been sent, and what they say."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import uuid4

from drift_watch.core.documents.blocks import plain, sentence
from drift_watch.core.errors import printable
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed
from drift_watch.incidents import records
from drift_watch.incidents.alerts import outbox
from drift_watch.incidents.alerts.outbox import Destination, Message, MessageKind
from drift_watch.incidents.alerts.routes import AlertSettings, is_pager
from drift_watch.incidents.facts import PendingReview
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import title_of
from drift_watch.incidents.rendering.note.damage import caveat, changed_models, damages
from drift_watch.incidents.rendering.note.explanation import edit_line, join_line, step_line
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.severity import severity_of
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import DEPLOYMENT_STATES, deployment_state

# How long an alert waits for the rechecks and the impact, so that one message can say it all.
_ANALYSIS_WAIT = timedelta(minutes=10)
_MOST_FINDINGS = 3
_MOST_MODELS = 3


@dataclass(frozen=True)
class Alerter:
    """Composes the messages that are due about one code location's incidents."""

    project: Project
    settings: AlertSettings
    dagster_url: str
    location: str

    @property
    def is_shadow(self) -> bool:
        """Whether messages are only recorded, never sent, as in every branch deployment."""
        return self.settings.shadow or self.project.store.production is not None

    def has_due(self, moment: datetime) -> bool:
        """Whether `record_due` has anything to write: a message, or that a digest hour passed."""
        digest_time = self.settings.last_digest_time(moment)
        with self.project.store.read() as tx:
            return self._is_digest_due(tx, digest_time) or any(self._due(tx, moment, None))

    def record_due(self, moment: datetime) -> None:
        """Put the messages that are due in the outbox. Writers take turns, so none is put twice."""
        if not self.has_due(moment):
            return
        digest_time = self.settings.last_digest_time(moment)
        with self.project.store.write() as tx:
            is_digest_due = self._is_digest_due(tx, digest_time)
            for message in list(self._due(tx, moment, digest_time if is_digest_due else None)):
                outbox.MESSAGES.put(tx, message)
            if is_digest_due:
                deployment = deployment_state(tx)
                digests = deployment.digests | {self.location: digest_time}
                DEPLOYMENT_STATES.put(tx, deployment.model_copy(update={"digests": digests}))

    def _is_digest_due(self, tx: Transaction, digest_time: datetime) -> bool:
        last = deployment_state(tx).digests.get(self.location)
        return last is None or last < digest_time

    def _due(self, tx: Transaction, moment: datetime, digest: datetime | None) -> Iterator[Message]:
        unsettled = {incident.id: incident for incident in records.unsettled(tx)}
        yield from _resolutions(outbox.open_messages(tx), unsettled, moment)
        unfinished = {t.incident for t in tasks.find(tx, "compare", "measure", "publication")}
        for incident in unsettled.values():
            is_early = incident.id in unfinished and moment < incident.opened_at + _ANALYSIS_WAIT
            snooze = incident.handled("snooze")
            is_snoozed = snooze and snooze.until and moment < snooze.until
            if self.project.is_watched_here(incident.table) and not (is_early or is_snoozed):
                history = outbox.messages(tx, incident.id)
                for owner in incident.owners:
                    own = [message for message in history if message.owner == owner]
                    yield from _Recipient(self, tx, incident, owner, moment, digest).due(own)


@dataclass(frozen=True)
class _Recipient:
    """One owner of one incident, at one moment."""

    alerter: Alerter
    tx: Transaction
    incident: Incident
    owner: str
    moment: datetime
    digest: datetime | None  # the digest hour that has just passed, if one has

    def due(self, history: Sequence[Message]) -> Iterator[Message]:
        """The messages that are due, given those that this owner has had about the incident."""
        level = severity_of(self.incident).level
        is_digest = self.digest is not None and self.incident.opened_at < self.digest
        routed: list[Destination | None] = [*self.alerter.settings.destinations(self.owner, level)]
        for to in dict.fromkeys([*(routed or [None]), *(m.destination for m in history)]):
            own = [m for m in history if m.destination == to and m.state != "dropped"]
            sent, is_wanted = _since_resolved(own), to in (routed or [None])
            if is_wanted and level == "high" and all(m.kind != "alert" for m in sent):
                yield self._message("alert", to)
            elif is_wanted and is_digest and not sent:
                yield self._message("digest", to)
            elif self.incident.handled("acknowledge", self.owner):
                for key in _unacknowledged(sent) if is_pager(to) else ():
                    yield self._message("acknowledge", to, key)
            elif is_wanted and (level == "high" or is_digest) and self._is_overdue(sent):
                yield self._message("reminder", to)

    def _is_overdue(self, sent: Sequence[Message]) -> bool:
        """Whether a reminder is due. There is one, and one more after each snooze."""
        if not sent or sent[-1].state == "pending" or not _pending(self.incident, self.owner):
            return False
        last, snooze = sent[-1], self.incident.handled("snooze")
        if snooze and snooze.until and last.at < snooze.until:
            return True
        wait = timedelta(hours=self.alerter.settings.remind_hours)
        return last.kind != "reminder" and self.moment - (last.sent_at or last.at) >= wait

    def _message(self, kind: MessageKind, to: Destination | None, key: str = "") -> Message:
        incident, owner, deployment = self.incident, self.owner, deployment_state(self.tx)
        in_digest = kind in ("digest", "reminder") and severity_of(incident).level == "low"
        reports = [review.report for review in _pending(incident, owner) if review.report]
        reports = [] if owner == incident.platform_owner else reports
        link = Links(deployment.location).answer(incident.id, *reports)
        prefix = "An answer is overdue. " if kind == "reminder" else ""
        owner_hash = sha256(owner.encode()).hexdigest()[:8]
        # A pager only logs a trigger for an alert that is open, so a reminder opens another.
        again = f"/reminder-{uuid4().hex[:8]}" if kind == "reminder" and is_pager(to) else ""
        return Message(
            kind=kind,
            incident=incident.id,
            table=incident.table,
            owner=owner,
            destination=to,
            subject=printable(prefix + title_of(incident)),
            lines=tuple(map(printable, lines_for(incident, owner, is_brief=in_digest))),
            link=self.alerter.dagster_url.rstrip("/") + link.path,
            dedup_key=key or f"drift-watch/{deployment.id[:8]}/{incident.id}/{owner_hash}{again}",
            digest=f"{self.digest:%Y-%m-%d}" if in_digest and self.digest else None,
            at=self.moment,
            state="shadow" if self.alerter.is_shadow else "pending" if to else "unrouted",
            is_unresolved=kind in ("alert", "reminder") and not in_digest,
        )


def _unacknowledged(sent: Sequence[Message]) -> list[str]:
    opened = (m.dedup_key for m in sent if m.kind in ("alert", "reminder") and not m.digest)
    acknowledged = {message.dedup_key for message in sent if message.kind == "acknowledge"}
    return [key for key in dict.fromkeys(opened) if key not in acknowledged]


def _since_resolved(sent: list[Message]) -> list[Message]:
    """The messages after the last resolve, so that a reopened incident is announced again."""
    ends = [number for number, message in enumerate(sent) if message.kind == "resolve"]
    return sent[ends[-1] + 1 :] if ends else sent


def _resolutions(
    still_open: Sequence[Message], unsettled: dict[int, Incident], moment: datetime
) -> Iterator[Message]:
    """For settled incidents: drop what is still unsent, and resolve the alerts that are open."""
    resolves: dict[object, Message] = {}
    # A digest's alert is shared by its incidents, and is resolved with the last of them.
    digests = (message for message in still_open if message.digest and message.is_unresolved)
    shared = Counter((message.destination, message.dedup_key) for message in digests)
    for message in still_open:
        if message.incident in unsettled or message.kind == "resolve":
            continue
        if message.is_being_sent(moment):  # by another run: its resolve must not overtake it
            continue
        state = "dropped" if message.state == "pending" else message.state
        yield message.model_copy(update={"state": state, "is_unresolved": False})
        alert = (message.destination, message.dedup_key)
        # An attempt that seemed to fail may have arrived.
        must_send = is_pager(message.destination) and message.attempts > 0
        if message.digest and message.is_unresolved:
            shared[alert] -= 1
            must_send &= not shared[alert]
        if message.is_unresolved and (must_send or (alert, message.incident) not in resolves):
            copied = {"incident", "table", "owner", "destination", "dedup_key"}
            resolves[alert, message.incident] = Message(
                **message.model_dump(include=copied),
                kind="resolve",
                subject=f"Settled. {message.subject}",
                at=moment,
                state="pending" if must_send else "noted",
            )
    yield from resolves.values()


def _pending(incident: Incident, owner: str) -> list[PendingReview]:
    return [each for each in incident.pending_reviews if owner in incident.owners_of(each.report)]


def lines_for(incident: Incident, owner: str, *, is_brief: bool) -> Iterator[str]:
    """The body of a message to this owner. A digest takes the brief form."""
    findings = incident.origin[0].findings
    yield from (plain(sentence(f.sentence)) for f in findings[: 1 if is_brief else _MOST_FINDINGS])
    own = [name for name in incident.reports if owner in incident.owners_of(name)]
    changed = sorted(changed_models(incident), key=lambda name: name not in own)
    for damage in damages(incident, changed[: 1 if is_brief else _MOST_MODELS]):
        yield plain(damage.line)
    if changed:
        yield plain(caveat(incident, changed_models(incident)))
    for edit in incident.cause.edits[:1] if incident.cause else ():
        yield plain(edit_line(edit))
    for step in incident.cause.steps[:1] if incident.cause and not is_brief else ():
        yield " ".join(map(plain, (step_line(step), *map(join_line, step.joins))))
    if published := listed(publication.report for publication in incident.publications):
        yield f"Already published: {published}."
    if incident.holding:
        yield f"Builds are held for {listed(incident.holding)}."
    pending = _pending(incident, owner)
    if any(question.report is None for question in pending):
        yield f"{owner}: is this a defect?"
    if reports := listed(question.report for question in pending if question.report):
        yield f"{owner}: should {reports} be restated?"
