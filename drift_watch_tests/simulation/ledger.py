"""What the product can know of each fault: where it was read, and which incidents have it."""

from collections import defaultdict
from contextlib import suppress
from datetime import date

from drift_watch_tests.simulation.projects import (
    CATALOG,
    FIRST,
    OF_EDITS,
    OF_PRODUCTS,
    REPORT,
    SHOWS_IN,
    STRAY,
    UNANNOUNCED,
    key_of,
)
from drift_watch_tests.simulation.warehouse import WHOLE


class Ledger:
    def __init__(self, warehouse, reads_all):
        self.warehouse, self.project = warehouse, warehouse.project
        self.reads_all = reads_all or self.project.is_partitioned  # every day that is written
        self.incidents = {}  # the JSON of each, by id
        self.owned = defaultdict(set)  # by incident, the faults that it is about
        self.read_in = defaultdict(set)  # by fault, the tables in which it must have been read
        self.ever_accepted = defaultdict(set)  # by fault, the replies, though corrected since
        self.before_loss = set()  # the faults that are older than the store
        self.written_off = set()  # those whose acceptance, or only evidence, went with a store
        self._never_read, self._newest_at_loss = set(), 0  # the watched tables, by a new store
        self.deployed_at_a_tick = set()  # the edits that the sensor can have seen with a build
        self._owned_before_loss = defaultdict(set)  # by the table of the incident
        self._announced, self._asked = set(), set()  # (fault, table), on the way to being read
        self._sighted = set()  # (fault, table, day) that a run of ours met, since it was idle

    @property
    def unmerged(self):
        return [each for each in self.incidents.values() if not each["merged_into"]]

    def is_silent(self, fault):
        """Whether it began with no event in Dagster."""
        return fault.origin not in self.project.built or fault.kind in UNANNOUNCED

    def has_history(self, name):
        """A table has none if it was dropped, and then the store that remembered it was lost."""
        gone = (fault for fault in self.warehouse.faults_in(name) if fault.kind == "dropped")
        return self.before_loss.isdisjoint(gone)

    def announce(self, name, day=WHOLE):
        """Dagster's log now gives reason to read this table."""
        faults = self.warehouse.faults_in(name, None if day is WHOLE else [day])
        self._announced |= {(fault, name) for fault in faults}

    def note_schedule(self):
        for name in self.project.watched:
            is_source = name not in self.project.built
            faults = self.warehouse.faults_in(name)
            self._asked |= {(f, name) for f in faults if is_source or f.kind in UNANNOUNCED}

    def note_tick(self, incidents, is_idle):
        self._asked |= self._announced
        self._announced = set()
        for incident in incidents:
            if incident["findings"] != self.incidents.get(incident["id"], {}).get("findings"):
                met = {f for f, *cell in self._sighted if covers(incident, f, [cell])}
                self.owned[incident["id"]] |= {f for f in met if _shows(incident, f)}
            if incident["id"] not in self.incidents and is_reopened(incident):
                self.owned[incident["id"]] |= self._owned_before_loss[incident["table"]]
            if incident["state"] != "settled" or latest_reply(incident) == "one_off":
                self._note_same_again(incident)
            if incident["merged_into"]:
                self.owned[incident["merged_into"]] |= self.owned[incident["id"]]
        self.incidents = {incident["id"]: incident for incident in incidents}
        for fault in self.warehouse.faults:
            replies = {r["reply"] for each in self.reporting(fault) for r in each["reviews"]}
            self.ever_accepted[fault] |= replies & {"not_defect", "one_off"}
        if is_idle:
            self._sighted.clear()

    def _note_same_again(self, incident):
        """A fault that is undone and made again between two readings looks like the first."""
        own = self.owned[incident["id"]]
        alike = {_looks(fault) for fault in own}
        met = {f for f, *cell in self._sighted if covers(incident, f, [cell])}
        own |= {fault for fault in met if _looks(fault) in alike}

    def note_run(self):
        for name in self.project.names:
            for day, faults in self.warehouse.taints(name).items():
                self._sighted |= {(fault, name, day) for fault in faults}

    def note_readings(self, unread):
        """A fault was read if it is still there when the profile that was asked for is done."""
        done = {(fault, name) for fault, name in self._asked if name not in unread}
        done -= {pair for pair in done if pair[0].kind == "dropped" and CATALOG in unread}
        self._asked -= done
        for fault, name in done:
            is_due = fault.kind != "absent" or any(
                day <= self.warehouse.last_due for _, day in fault.reached
            )
            if is_due and fault in self.warehouse.faults_in(name) and self.has_history(name):
                self.read_in[fault].add(name)

    def note_first_readings(self, read):
        for name in self._never_read & read:
            self.written_off |= set(filter(self._is_history, self.warehouse.faults_in(name)))
        self._never_read -= read

    def _is_history(self, fault):
        """Whether a new store's first reading takes it as history: no badge had told of it."""
        if self.about(fault) or any(fault in own for own in self._owned_before_loss.values()):
            return False
        if fault.kind in (*OF_EDITS, *OF_PRODUCTS, "dropped"):
            return True
        days = [day for name, day in fault.reached if name == fault.origin]
        is_old = not (fault.kind in STRAY or WHOLE in days) and max(days) < self._newest_at_loss
        return is_old and (self.is_silent(fault) or not self.project.is_partitioned)

    def note_lost_store(self):
        left = {fault for name in self.project.names for fault in self.warehouse.faults_in(name)}
        for incident in (each for each in self.unmerged if each["state"] != "settled"):
            self._owned_before_loss[incident["table"]] |= self.owned[incident["id"]] & left
        self._never_read = set(self.project.watched)
        self._newest_at_loss = max(self.warehouse.taints(self.project.watched[0]), default=0)
        for fault in left:
            is_answered = self.ever_accepted[fault] or self.is_answered(fault, "no_restate", REPORT)
            if is_answered or self._is_history(fault):
                self.written_off.add(fault)
        self.before_loss |= left
        for fault in set(self.read_in) - left:
            del self.read_in[fault]
        self.incidents, self._asked = {}, set()
        self.owned.clear()

    def about(self, fault):
        return [each for each in self.unmerged if fault in self.owned[each["id"]]]

    def reporting(self, fault):
        """Its own incidents, and those that list it among what they found downstream."""

        def lists_it(incident):
            if fault in self.deployed_at_a_tick and not _may_name(incident, fault.origin):
                return False  # whoever answers it knows nothing of that edit
            cells = {(name, key_of(day)) for name, day in fault.reached if day is not WHOLE}
            cells |= {(name, "undated rows") for name, _ in fault.reached if fault.kind in STRAY}
            found = (f for f in incident["findings"] if f["table"] != incident["table"])
            return any((f["table"], f["partition"]) in cells for f in found)

        return [i for i in self.unmerged if fault in self.owned[i["id"]] or lists_it(i)]

    def is_unsettled(self, fault):
        return any(incident["state"] != "settled" for incident in self.reporting(fault))

    def is_answered(self, fault, reply, report=None):
        return any(latest_reply(each, report) == reply for each in self.reporting(fault))


def latest_reply(incident, report=None):
    return next((r["reply"] for r in reversed(incident["reviews"]) if r["asset"] == report), None)


def is_reopened(incident):
    return any(finding["metric"] == "lost_store" for finding in incident["findings"])


def covers(incident, fault, cells):
    """Whether the incident's origin includes one of these (table, day) of the fault."""
    days = days_of(incident)
    is_any_day = days is None or fault.kind in STRAY
    return any(n == incident["table"] and (is_any_day or day in {*days, WHOLE}) for n, day in cells)


def days_of(incident):
    """None if it is about more than days, such as a snapshot."""
    with suppress(TypeError, ValueError):
        return {(date.fromisoformat(key) - FIRST).days for key in incident["partitions"]} or None


def _may_name(incident, model):
    """Whether its note names an edit to the model, or has no cause to give."""
    cause = incident["cause"]
    edits = cause and (*cause["edits"], *cause["other_edits"], *cause["code_changes"])
    return not cause or any(edit["asset"] == model for edit in edits)


def _shows(incident, fault):
    return any(finding["column"] in SHOWS_IN[fault.kind] for finding in incident["findings"])


def _looks(fault):
    return fault.origin, fault.kind in STRAY or fault.kind
