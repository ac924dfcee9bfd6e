"""The user's side of a story: loads, edits, and runs that go on a moment at a time."""

import dagster as dg
import duckdb

from drift_watch_tests.simulation.projects import FIRST, OF_EDITS, key_of, orders_sql, products_sql
from drift_watch_tests.simulation.runs import Event
from drift_watch_tests.simulation.warehouse import WHOLE


class User:
    def __init__(self, world):
        self._world, self._project, self._warehouse = world, world.project, world.warehouse
        self._source = self._project.names[0]
        self._late_days, self._products, self._faults = set(), 12, {}
        self.edits = {}
        self.runs = {}  # those under way, each with its day and the moments that are left

    @property
    def today(self):
        return (self._world.clock.moment.date() - FIRST).days

    @property
    def writing(self):
        return {run.step for run in self.runs}

    @property
    def built_edits(self):
        """The faulty edits that are deployed, once they have been built."""
        return [fault for fault in self._faults.values() if fault.reached]

    def days(self, ago, count=1):
        return range(max(self.today - ago - count + 1, 0), self.today - ago + 1)

    def load(self, days, kind=None, is_slow=False):
        fault = kind and self._warehouse.fault(kind, self._source)
        for day in days:
            if self._project.is_partitioned:
                self._launch([self._source], day, is_slow, fault)
            else:
                self._warehouse.write(self._extract(day, fault))

    def add_late_rows(self, days):
        healthy = [d for d in days if self._warehouse.taints(self._source).get(d) == frozenset()]
        self._late_days.update(healthy)
        self.load(healthy)

    def load_products(self, kind=None, more=0):
        if "products" in self._project.names:
            self._products += more
            fault = kind and self._warehouse.fault(kind, "products")
            sql = products_sql(self._products, kind)
            self._warehouse.write(self._warehouse.extract("products", WHOLE, sql, fault))

    def build(self, models, days, is_slow=False):
        if not self._project.is_partitioned:
            return self._launch(models, WHOLE, is_slow)
        for day in days:
            if day in self._warehouse.taints(self._project[models[0]].parents[0]):
                self._launch(models, day, is_slow)

    def edit(self, model=None, kind=None, keeps_others=False):
        edits = (self.edits if keeps_others else {}) | ({model: kind} if model else {})
        if edits != self.edits:
            self._faults = {
                name: self._faults[name]
                if self.edits.get(name) == k
                else self._warehouse.fault(k, name)
                for name, k in edits.items()
                if k in OF_EDITS
            }
            self.edits = edits
            self._world.deploy()

    def advance(self, run, moments=1000):
        _, left = self.runs[run]
        try:
            for _ in range(moments):
                next(left)
        except StopIteration:
            del self.runs[run]
        except duckdb.CatalogException:  # a parent has been dropped
            self.abort(run)

    def abort(self, run, has_deleted=False, is_cancelled=False):
        (day, _), name = self.runs.pop(run), run.step
        if has_deleted:
            self._warehouse.empty(name, day)
        self._world.oracle.hear_of_step(name, day, has_built=False)
        ending = Event.RUN_CANCELED if is_cancelled else Event.RUN_FAILURE
        run.fail(RuntimeError("the step was cut off"), ending)

    def fix_sources(self):
        if self._faults:
            self.edit()
        self.load(self._to_fix(self._source))
        if "products" in self._project.names and self._warehouse.faults_in("products"):
            self.load_products()

    def fix_models(self):
        if not self._project.is_partitioned:
            return self.build(self._project.models, [WHOLE])
        for day in range(self.today):
            if models := [name for name in self._project.models if day in self._to_fix(name)]:
                self.build(models, [day])

    def _to_fix(self, name):
        taints = self._warehouse.taints(name)
        return [day for day in range(self.today) if day not in taints or taints[day]]

    def _extract(self, day, fault):
        sql = orders_sql(day, fault and fault.kind, with_late_rows=day in self._late_days)
        return self._warehouse.extract(self._source, day, sql, fault)

    def _launch(self, names, day, is_slow, fault=None):
        partition = None if day is WHOLE else key_of(day)
        run = self._world.start_users_run(names, partition)
        self.runs[run] = day, self._moments(run, names, day, partition, fault)
        self.advance(run, 1 if is_slow else 1000)

    def _moments(self, run, names, day, partition, fault):
        edits, faults = self.edits, self._faults  # a run keeps the code that it started with
        for name in names:
            run.start_step(name)
            yield
            if sql := self._project[name].sql(edits.get(name)):
                batch = self._warehouse.read(name, day, sql, faults.get(name))
            else:
                batch = self._extract(day, fault)
            yield
            self._warehouse.write(batch)
            yield
            tags = {"dagster/code_version": run.record.run_id}
            run.materialize(dg.AssetMaterialization(name, partition=partition, tags=tags))
            run.end_step()
            self._world.oracle.hear_of_step(name, day, has_built=True)
        run.log(Event.RUN_SUCCESS)
