"""Every case in which the oracle lets something pass, each with its reason."""

from drift_watch_tests.simulation.ledger import covers
from drift_watch_tests.simulation.projects import (
    OF_EDITS,
    OF_LOADS,
    SHOWS_IN,
    STRAY,
    UNANNOUNCED,
)


def accepted(ledger, fault, _table):
    """A person answered not-defect or one-off, so the data is right by their word."""
    return ledger.is_answered(fault, "not_defect") or ledger.is_answered(fault, "one_off")


def not_restated(ledger, fault, table):
    """The report's owner answered that it may stay as it is."""
    return ledger.is_answered(fault, "no_restate", table)


def the_new_normal(ledger, fault, _table):
    """Not-defect or a lost store makes a change the baseline, so the same again is no drift."""
    alike = [f for f in ledger.warehouse.faults if (f.kind, f.origin) == (fault.kind, fault.origin)]
    is_history = not ledger.written_off.isdisjoint(alike)
    return is_history or any(ledger.is_answered(other, "not_defect") for other in alike)


def no_chance_to_know(ledger, fault, table):
    """Nothing announces a change to a source, a dropped table or a day that never comes.

    It counts once a schedule tick or a reader's build has had it read, here or upstream. One that
    came and went between two readings never counts. But a watched table's build is announced.
    """
    project = ledger.project
    is_built_in = table in project.watched and table in project.built
    if not ledger.is_silent(fault) or (is_built_in and fault.kind not in UNANNOUNCED):
        return False
    return not ledger.read_in[fault] & project.above(table)


def lost_with_the_store(ledger, fault, _table):
    """Its answer was in that store, or it was unreported and only earlier versions showed it."""
    return fault in ledger.written_off


def not_watched(ledger, fault, table):
    """The exposure badge speaks of the watched tables upstream, and of the incidents there are."""
    watched = ledger.project.above(table) & set(ledger.project.watched)
    is_named = any(incident["table"] == fault.origin for incident in ledger.about(fault))
    return not (is_named or any(name in watched for name, _ in fault.reached))


def awaits_its_turn(ledger, fault, _table):
    """On a server, a source's day that is not among the latest three is read once a week."""
    if ledger.reads_all or fault.kind not in OF_LOADS or fault.kind in STRAY or ledger.about(fault):
        return False
    newest = max(day for day in ledger.warehouse.taints(fault.origin))
    return any(name == fault.origin and day < newest - 2 for name, day in fault.reached)


def not_complete_yet(ledger, fault, _table):
    """A lack of rows waits until a source's newest day is due, or a watched table has it."""
    project, days = ledger.project, ledger.warehouse.taints(fault.origin)
    if fault.kind != "half" or project.is_partitioned or ledger.about(fault):
        return False
    is_recent = any(name == fault.origin and day >= max(days) - 1 for name, day in fault.reached)
    is_newest = (fault.origin, max(days)) in fault.reached
    is_gone = fault not in ledger.warehouse.faults_in(fault.origin)
    is_taken = bool(ledger.read_in[fault].intersection(project.built))
    return (is_newest or (is_recent and is_gone)) and not is_taken


OF_WRONG_DATA = (
    accepted,
    not_restated,
    the_new_normal,
    no_chance_to_know,
    lost_with_the_store,
    not_watched,
    awaits_its_turn,
    not_complete_yet,
)


def in_another_incident(ledger, fault, _table):
    """One incident may settle while another, which is unsettled, has the fault that is left."""
    return ledger.is_unsettled(fault)


OF_SETTLING = (*OF_WRONG_DATA, in_another_incident)


def nothing_to_read(ledger, fault, _table):
    """A table that has gone needs no incident, nor does a late day that has since come."""
    is_left = any(fault in ledger.warehouse.faults_in(name) for name in ledger.project.watched)
    return fault.kind == "dropped" or (fault.kind == "absent" and not is_left)


def older_than_the_store(ledger, fault, table):
    """A new store has no earlier version to compare with. The badges must still not pass."""
    return fault in ledger.before_loss or not ledger.has_history(table)


OF_REPORTING = (*OF_WRONG_DATA, nothing_to_read, older_than_the_store)


def undoes_what_was_accepted(ledger, incident):
    """Once a fault is taken as right, healthy data is a change: a new incident may say so."""
    own = ledger.owned[incident["id"]] - ledger.written_off
    if any(ledger.about(fault)[0] is incident for fault in own):
        return False  # it is the first to report a fault
    if any("one_off" in ledger.ever_accepted[fault] for fault in own):
        return True  # or it was said not to last, and has
    return includes_such_an_undoing(ledger, incident)


def includes_such_an_undoing(ledger, incident):
    """With a fault of its own too, it cannot end as a defect: the right data is not its former."""
    name, columns = incident["table"], {finding["column"] for finding in incident["findings"]}
    taints = ledger.warehouse.taints(name)
    for fault in (f for f in ledger.warehouse.faults if name in {n for n, _ in f.reached}):
        free_of_it = {(name, day) for day in taints if fault not in taints[day]}
        is_baseline = "not_defect" in ledger.ever_accepted[fault] or fault in ledger.written_off
        if is_baseline and columns & SHOWS_IN[fault.kind] and covers(incident, fault, free_of_it):
            return True
        was_taken_as_right = ledger.ever_accepted[fault] or fault in ledger.before_loss
        if was_taken_as_right and covers(incident, fault, free_of_it & fault.reached):
            return True
    return False


def origin_cannot_be_told(ledger, fault):
    """It began where nothing is read, or was gone before a reading, a tick or a new store."""
    if fault.kind in OF_EDITS:
        return not (ledger.read_in[fault] and fault in ledger.deployed_at_a_tick)
    is_unread = fault.origin not in ledger.read_in[fault] or fault in ledger.before_loss
    return fault.kind == "absent" or is_unread


def cannot_be_verified(incident):
    """Its fix could be told only by a version that was lost with the store, so a person says."""
    return any(f["metric"] == "lost_store" and f["revision"] for f in incident["findings"])
