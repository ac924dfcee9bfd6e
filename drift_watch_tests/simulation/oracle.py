"""The guarantees, checked against what the simulator knows to be true."""

from typing import NamedTuple

from drift_watch_tests.simulation import exemptions
from drift_watch_tests.simulation.ledger import Ledger, covers, days_of, latest_reply


class Violation(NamedTuple):
    guarantee: str
    way: str  # the same for each violation of one kind
    detail: str
    step: int  # one past the last, if it was while everything was put right


class Oracle:
    def __init__(self, warehouse, user, reads_all):
        self._warehouse, self._project, self._user = warehouse, warehouse.project, user
        self.ledger = Ledger(warehouse, reads_all)
        self.step, self.violations = 0, {}
        self._has_lost_store, self._faults_at_tick = False, 0

    def report(self, guarantee, way, detail=""):
        self.violations.setdefault((guarantee, way), Violation(guarantee, way, detail, self.step))

    def hear_of_step(self, name, day, *, has_built):
        if name in self._project.watched:
            self.ledger.announce(name, day)
        for parent in self._project[name].parents if has_built else ():
            table = self._project[parent]
            for source in table.parents if table.is_view else [parent]:
                if source not in self._project.built:
                    self.ledger.announce(source)

    def hear_of_schedule(self):
        self.ledger.note_schedule()

    def hear_of_lost_store(self):
        self._has_lost_store = True
        self.ledger.note_lost_store()

    def hear_of_failure(self, error):
        """A run may fail for a table that is gone, or for a store that is not its sensor's."""
        if not (self._has_lost_store or any(f.kind == "dropped" for f in self._warehouse.faults)):
            self.report("Runs", "a run of ours failed", str(error))

    def after_our_run(self, unread):
        self.ledger.note_run()
        self.ledger.note_readings(unread | self._user.writing)

    def after_tick(self, incidents, green, unread, is_idle):
        before = self.ledger.incidents
        self.ledger.deployed_at_a_tick.update(self._user.built_edits)
        self.ledger.note_tick(incidents, is_idle)
        self.ledger.note_readings(unread | self._user.writing)
        self._green_is_evidence(green, is_idle)
        self._fixed_is_verified(before)
        self._evidence_only_grows(before)
        self._faults_at_tick = len(self._warehouse.faults)
        if is_idle:
            self._no_fault_goes_unreported()
            self._one_cause_one_incident()

    def last_answers(self, is_late):
        """What people answer once the data is right: all that is owed, and truthfully."""
        for incident in (each for each in self.ledger.unmerged if each["state"] != "settled"):
            is_stuck = incident["state"] == "confirmed" and is_late
            if exemptions.undoes_what_was_accepted(self.ledger, incident) or (
                is_stuck and exemptions.includes_such_an_undoing(self.ledger, incident)
            ):
                yield incident["id"], "not_defect", None
                continue
            if exemptions.cannot_be_verified(incident):
                yield incident["id"], "one_off", None
                continue
            for owed in incident["owed"]:
                yield incident["id"], "restate" if owed["report"] else "defect", owed["report"]

    def check_own_record(self):
        wrong = list(self._warehouse.disagreements())
        assert not wrong, f"the simulator's record of faults is wrong about {wrong}"

    def check_the_end(self, green):
        self.check_own_record()
        assert not any(map(self._warehouse.faults_in, self._project.names))
        if unsettled := [each for each in self.ledger.unmerged if each["state"] != "settled"]:
            self.report("End", "an incident never settles", _title(unsettled[0]))
        elif others := [badge for badge, passes in green.items() if not passes]:
            self.report("End", "a badge never turns green", ", ".join(map(" ".join, others)))

    def _wrong(self, name, rules, days=None):
        faults = self._warehouse.faults_in(name, days)
        return [fault for fault in faults if not self._is_exempt(fault, name, rules)]

    def _is_exempt(self, fault, name, rules):
        return any(rule(self.ledger, fault, name) for rule in rules)

    def _green_is_evidence(self, green, is_idle):
        for name, badge in (badge for badge, passes in green.items() if passes):
            for fault in self._wrong(name, exemptions.OF_WRONG_DATA):
                way = f"{badge} passes {self._circumstance(fault, name, is_idle)}"
                self.report("G1", way, f"{name} has {fault}")

    def _circumstance(self, fault, name, is_idle):
        if self._user.writing & self._project.above(name):
            return "while a step is under way"
        if not is_idle:
            return "before our runs are done"
        if fault in self.ledger.before_loss:
            return "after the store was lost"
        if not any(table in self._project.watched for table, _ in fault.reached):
            return "on a fault that is in no watched table"
        return f"on {fault.kind} data"

    def _fixed_is_verified(self, before):
        for incident in filter(_is_fixed, self.ledger.unmerged):
            own = self.ledger.owned[incident["id"]]
            for name in self._project.names:
                wrong = self._wrong(name, exemptions.OF_SETTLING, self._days_in(incident))
                for fault in (fault for fault in wrong if fault in own):
                    where = "its origin" if name == incident["table"] else "another table"
                    detail = f"{_title(incident)}: {name} has {fault}"
                    self.report("G3", f"settled with its fault still in {where}", detail)
            was = before.get(incident["id"], {"state": None, "reviews": []})
            if was["state"] == "settled" or _is_undated(incident):
                continue
            # An answer settles it at once, by what was known at the tick before.
            is_answered = was["reviews"] != incident["reviews"]
            later = self._warehouse.faults[self._faults_at_tick :] if is_answered else ()
            left = self._wrong(incident["table"], exemptions.OF_SETTLING, days_of(incident))
            for fault in (fault for fault in left if fault not in {*own, *later}):
                detail = f"{_title(incident)} has {fault}"
                self.report("G3", "settled with another fault in its origin", detail)

    def _days_in(self, incident):
        """With partitions, a day that was replaced before it was read is in no incident."""
        return days_of(incident) if self._project.is_partitioned else None

    def _evidence_only_grows(self, before):
        for number, was in before.items():
            now = self.ledger.incidents.get(number)
            if now is None:
                self.report("G6", "an incident vanished", _title(was))
            elif now["reviews"][: len(was["reviews"])] != was["reviews"]:
                self.report("G6", "an incident lost an answer", _title(was))
            elif not now["merged_into"] and (lost := _findings(was) - _findings(now)):
                self.report("G6", "an incident lost a finding", f"{_title(was)}: {min(lost)}")

    def _no_fault_goes_unreported(self):
        rules = exemptions.OF_REPORTING
        for name in self._project.watched:
            for fault in self._wrong(name, rules):
                if not self.ledger.is_unsettled(fault):
                    way = f"{fault.kind} data stands, and is in no unsettled incident"
                    self.report("G4" if fault.has_rewritten else "G6", way, f"{name} has {fault}")
        for fault in (
            fault for fault in self._warehouse.faults if not self.ledger.reporting(fault)
        ):
            for name in sorted(self.ledger.read_in[fault]):
                if not self._is_exempt(fault, name, rules):
                    way = f"{fault.kind} data was read, and is in no incident"
                    self.report("G6", way, f"{name} had {fault}")

    def _one_cause_one_incident(self):
        """Each incident needs a fault of its own, which began where the incident is placed."""
        causes, taken = {}, {}

        def assign(number, tried):
            for fault in (fault for fault in causes[number] if fault not in tried):
                tried.add(fault)
                if fault not in taken or assign(taken[fault], tried):
                    taken[fault] = number
                    return True
            return False

        for incident in self.ledger.unmerged:
            if exemptions.undoes_what_was_accepted(self.ledger, incident):
                continue
            there = [f for f in self._warehouse.faults if covers(incident, f, f.reached)]
            causes[incident["id"]] = [
                fault
                for fault in there
                if fault.origin == incident["table"]
                or exemptions.origin_cannot_be_told(self.ledger, fault)
            ]
            detail = f"{_title(incident)} has {', '.join(map(str, there)) or 'nothing wrong'}"
            if not there:
                self.report("G5", "an incident has no fault", detail)
            elif not causes[incident["id"]]:
                self.report("G5", "an incident is not where its fault began", detail)
            elif not assign(incident["id"], set()):
                self.report("G5", "one cause has several incidents", detail)


def _is_fixed(incident):
    return incident["state"] == "settled" and latest_reply(incident) not in (
        "not_defect",
        "one_off",
    )


def _findings(incident):
    names = ("table", "partition", "column", "metric")
    return {" ".join(str(finding[name]) for name in names) for finding in incident["findings"]}


def _title(incident):
    return f"incident {incident['id']} ({incident['table']}, {incident['partition']})"


def _is_undated(incident):
    return incident["partition"] == "undated rows"
