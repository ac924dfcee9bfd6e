"""The user's data in DuckDB, and a record of which faults are in each day of each table."""

from dataclasses import dataclass, field
from functools import cache

import duckdb

from drift_watch_tests.simulation.projects import (
    FIRST,
    HISTORY,
    STRAY,
    VOID,
    orders_sql,
    products_sql,
)

WHOLE = None  # in place of a day: all of a table
CLEAN = frozenset()


@dataclass(eq=False)
class Fault:
    """One cause, however many days and tables it comes to be in."""

    kind: str
    origin: str
    reached: set = field(default_factory=set)  # each (table, day) that it has ever been in
    has_rewritten: bool = False  # a day that was there before

    def __str__(self):
        return f"{self.kind} at {self.origin}"


@dataclass(frozen=True)
class Batch:
    """What a step has read, and has yet to write."""

    table: str
    day: int | None
    rows: object  # an Arrow table, or the SQL of a view
    taints: dict  # by day
    edit: Fault | None = None


class Warehouse:
    def __init__(self, project, file):
        self.project, self._file, self._connection = project, file, None
        history = {
            name: [WHOLE] if name == "products" else range(HISTORY) for name in project.names
        }
        self._taints = {name: dict.fromkeys(days, CLEAN) for name, days in history.items()}
        self._view_edit, self._absences = None, {}
        self.faults, self.last_due = [], 0

    @property
    def db(self):
        if self._connection is None:
            self._connection = duckdb.connect(self._file).execute("set threads = 1")
        return self._connection

    def close(self):
        if self._connection:
            self._connection.close()
        self._connection = None

    def fault(self, kind, origin):
        self.faults.append(Fault(kind, origin))
        return self.faults[-1]

    def taints(self, name):
        """By day, the faults that are in the table now."""
        is_view = self.project[name].is_view
        return self._derived(name, self._view_edit) if is_view else self._taints[name]

    def faults_in(self, name, days=None):
        """Oldest first."""
        taints = self.taints(name)
        found = CLEAN.union(*(taints.get(day, CLEAN) for day in days or taints))
        return [fault for fault in self.faults if fault in found]

    def extract(self, name, day, sql, fault):
        """A source's rows, from outside the warehouse."""
        rows = self.db.sql(sql).to_arrow_table()
        return Batch(name, day, rows, {day: frozenset([fault] if fault else [])})

    def read(self, name, day, sql, edit):
        """A model's rows, from its parents as they are now."""
        taints = self._derived(name, edit)
        if day is not WHOLE:
            sql = f"from ({sql}) where day = date '{FIRST}' + {day}"
            taints = {day: taints[day]}
        query = self.db.sql(sql)
        rows = sql if self.project[name].is_view else query.to_arrow_table()
        return Batch(name, day, rows, taints, edit)

    def write(self, batch):
        name, rows = batch.table, batch.rows
        if self.project[name].is_view:
            self.db.execute(f"create or replace view {name} as {rows}")
            self._view_edit = batch.edit
            return self._note_reach()
        self.db.register("batch", rows)
        if batch.day is WHOLE:
            self.db.execute(f"create or replace table {name} as from batch")
            for day in sorted(self._taints[name].keys() - batch.taints.keys()):
                del self._taints[name][day]  # a slow step has overwritten a newer one
                self._mark_absent(name, day)
        else:
            self.db.execute(f"create table if not exists {name} as from batch limit 0")
            self.db.execute(f"{self._delete(name, batch.day)}; insert into {name} from batch")
        self.db.unregister("batch")
        return self._mark(name, batch.taints)

    def empty(self, name, day):
        """As a step does before it inserts."""
        days = self._days_with_rows(name) & ({day} if day is not WHOLE else {*self._taints[name]})
        if days and not self.project[name].is_view:
            self.db.execute(self._delete(name, day))
            self._mark(name, dict.fromkeys(days, frozenset([self.fault("emptied", name)])))

    def drop(self, name):
        if days := self._days_with_rows(name):
            self.db.execute(f"drop table {name}")
            self._mark(name, dict.fromkeys(days, frozenset([self.fault("dropped", name)])))

    def fall_due(self, last_day):
        self.last_due = last_day
        for day in range(HISTORY, last_day + 1):
            for name in self.project.names:
                if name != "products" and day not in self.taints(name):
                    self._mark_absent(name, day)

    def disagreements(self):
        """Where the record differs from the truth: a rebuild from clean sources and right SQL."""
        for name in self.project.models + self.project.names[:1]:
            found, taints = _digests(self.db, name), self.taints(name)
            if found is None:
                continue
            for day, faults in taints.items():
                is_right = any(found.get(day) == t[name][day] for t in _truths(self.project))
                if is_right != all(fault.kind in STRAY for fault in faults):
                    yield f"{name}, day {day}"
            has_strays = any(day is None or day < 0 for day in found)
            if has_strays != any(fault.kind in STRAY for fault in self.faults_in(name)):
                yield f"{name}, rows of no day"

    def _derived(self, name, edit):
        table = self.project[name]
        timed, *dimensions = map(self.taints, table.parents)
        added = CLEAN.union(*(each[WHOLE] for each in dimensions), [edit] if edit else [])

        def of_day(faults):
            if _is_void(faults):
                return faults
            return frozenset(fault for fault in faults | added if fault.kind not in table.ignores)

        return {day: of_day(faults) for day, faults in timed.items()}

    def _days_with_rows(self, name):
        return {day for day, faults in self._taints[name].items() if not _is_void(faults)}

    def _delete(self, name, day):
        if day is WHOLE:
            return f"delete from {name}"
        if not self.project[name].parents:  # a load replaces its stray rows too
            return f"delete from {name} where order_id // 1000 = {day}"
        return f"delete from {name} where day = date '{FIRST}' + {day}"

    def _mark_absent(self, name, day):
        """It has the cause of the same gap upstream, or of the gap on the day before."""
        if name not in self.project.watched:
            return
        near = [(n, day) for n in self.project.names if n in self.project.above(name)]
        gaps = (f for n, d in [*near, (name, day - 1)] for f in self.faults_in(n, [d]))
        known = self._absences.get((name, day))
        fault = known or next((f for f in gaps if f.kind == "absent"), None)
        fault = self._absences[name, day] = fault or self.fault("absent", name)
        fault.reached |= {(n, day) for n, _ in near if not {day, WHOLE} & self.taints(n).keys()}
        self._mark(name, {day: frozenset([fault])})

    def _mark(self, name, taints):
        for day in taints.keys() & self._days_with_rows(name):
            for fault in taints[day] - self._taints[name][day]:
                fault.has_rewritten = True
        self._taints[name].update(taints)
        self._note_reach()

    def _note_reach(self):
        for name in self.project.names:
            for day, faults in self.taints(name).items():
                for fault in faults:
                    fault.reached.add((name, day))


def create_tables(db, project, days=HISTORY, **options):
    """Healthy sources, and the models built from them."""
    orders = " union all ".join(orders_sql(day, **options) for day in range(days))
    for table in project.tables:
        source = products_sql(12) if table.name == "products" else orders
        kind = "view" if table.is_view else "table"
        db.execute(f"create {kind} {table.name} as {table.sql() or source}")


def _is_void(faults):
    return any(fault.kind in VOID for fault in faults)


@cache
def _truths(project):
    """A day is right with its late rows and without them."""

    def rebuilt(with_late_rows):
        with duckdb.connect(config={"threads": 1}) as db:
            create_tables(db, project, 4 * HISTORY, with_late_rows=with_late_rows)
            return {name: _digests(db, name) for name in project.names if name != "products"}

    return rebuilt(False), rebuilt(True)


def _digests(db, name):
    try:
        query = f"select day - date '{FIRST}', sum(hash(t)) from {name} t group by 1"
        return dict(db.execute(query).fetchall())
    except duckdb.CatalogException:
        return None
