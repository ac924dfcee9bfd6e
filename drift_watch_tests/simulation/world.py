"""Play a story: take each step, and put what the product then shows to the oracle."""

import sqlite3
import tempfile
import traceback
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, time, timedelta
from itertools import count
from pathlib import Path
from unittest.mock import patch

import dagster as dg

from drift_watch import DriftWatchError
from drift_watch_tests.simulation import steps as s
from drift_watch_tests.simulation.clock import Clock
from drift_watch_tests.simulation.oracle import Oracle
from drift_watch_tests.simulation.product import BADGES, SCHEDULE, SENSOR, Product
from drift_watch_tests.simulation.projects import FIRST, HISTORY, PROJECTS, REPORT
from drift_watch_tests.simulation.runs import Event, Run, open_instance
from drift_watch_tests.simulation.user import User
from drift_watch_tests.simulation.warehouse import Warehouse, create_tables

_DEPLOYED = datetime.combine(FIRST + timedelta(HISTORY), time(6), UTC)
_MOST_TICKS, _MOST_ROUNDS = 40, 5


class Simulator(ExitStack):
    """Has the files and the instance, and puts them back as they were for each story."""

    def __enter__(self):
        memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=memory)))
        self.file, self._templates = folder / "warehouse.duckdb", {}
        self.product = Product(self.file, folder / "store.db")
        self.instance, dagsters = open_instance(folder)
        self.callback(self.instance.dispose)
        store = self.enter_context(closing(sqlite3.connect(folder / "store.db")))
        self._databases = [store, *dagsters]
        self._blank = self._copies()
        return self

    def play(self, setup, story, *, to_the_end=True):
        """The guarantees that were broken, each way once."""
        clock = Clock(_DEPLOYED)
        with clock.in_dagster(), self.product.simulated():
            key = (setup.project, setup.is_file, setup.reads_all)
            if key not in self._templates:
                self._templates[key] = self._prepare(s.Setup(*key), clock)
            data, copies, cursor = self._templates[key]
            self.file.write_bytes(data)
            self._restore(copies)
            clock.moment = _DEPLOYED + timedelta(hours=1)
            with closing(World(self, setup, clock, cursor)) as world:
                return world.play(story, to_the_end)

    def lose_store(self):
        self._restore(self._blank[:1])

    def _prepare(self, setup, clock):
        """Deployed, with the history read and one healthy build behind it."""
        self.file.unlink(missing_ok=True)
        self._restore(self._blank)
        with closing(World(self, setup, clock, None)) as world:
            create_tables(world.warehouse.db, world.project)
            story = [s.Settle(), s.Load(), s.Build(), s.Schedule(), s.Settle()]
            broken = world.play(story, to_the_end=False) or self.product.incidents()
            assert not broken, f"{setup} is not healthy to begin with: {broken}"
        return self.file.read_bytes(), self._copies(), world.cursor

    def _copies(self):
        copies = [self.enter_context(closing(sqlite3.connect(":memory:"))) for _ in self._databases]
        for database, copy in zip(self._databases, copies, strict=True):
            database.backup(copy)
        return copies

    def _restore(self, copies):
        for copy, database in zip(copies, self._databases, strict=False):
            copy.backup(database)


class World:
    def __init__(self, simulator, setup, clock, cursor):
        self._simulator, self._setup = simulator, setup
        self._instance, self._product = simulator.instance, simulator.product
        self.clock, self.cursor, self.project = clock, cursor, PROJECTS[setup.project]
        self.warehouse = Warehouse(self.project, simulator.file)
        self.user = User(self)
        self.oracle = Oracle(self.warehouse, self.user, setup.reads_all or setup.is_file)
        self._numbers = count(self._instance.get_runs_count() + 1)
        self._ours, self._started = {}, set()  # our runs that are alive, each with its request
        self.deploy()

    def close(self):
        self.warehouse.close()

    def play(self, story, to_the_end):
        try:
            for step in story:
                self.oracle.step += 1
                self._take(step)
            self.oracle.check_own_record()
            if to_the_end:
                self.oracle.step += 1
                self._put_everything_right()
        except Exception as error:  # noqa: BLE001 - so that its story is shrunk like any other
            where = traceback.extract_tb(error.__traceback__)[-1].name
            way = f"{type(error).__name__} in {where}"
            self.oracle.report("Crash", way, traceback.format_exc(-8))
        return list(self.oracle.violations.values())

    def deploy(self):
        definitions = self._product.load(self.project, self.user.edits, self._setup)
        self._repository = definitions.get_repository_def()
        self._checks = {
            key: each.op for each in definitions.asset_checks for key in each.check_keys
        }

    def start_users_run(self, names, partition):
        tags = {"dagster/partition": partition} if partition else {}
        run = Run(self._instance, next(self._numbers), "__ASSET_JOB", tags, names)
        every = sorted(self._checks) if self._setup.with_checks else []
        keys = [key for key in every if key.asset_key.to_user_string() in names]
        run.plan(names, partition, {key: self._checks[key].name for key in keys})
        run.log(Event.RUN_START)
        for op in {self._checks[key].name: self._checks[key] for key in keys}.values():
            run.call_checks(op, [key for key in keys if self._checks[key] is op])
        return run

    def _take(self, step):
        user = self.user
        self._pass_time(seconds=15)
        match step:
            case s.Load(ago, fault, days, is_slow):
                user.load(user.days(ago, days), fault, is_slow)
            case s.LateRows(ago):
                user.add_late_rows(user.days(ago))
            case s.LoadProducts(fault, more):
                user.load_products(fault, more)
            case s.Build(model, ago, days, is_slow):
                user.build([model] if model else self.project.models, user.days(ago, days), is_slow)
            case s.Advance(which, moments) if user.runs:
                user.advance(_pick(user.runs, which), moments)
            case s.Abort(which, has_deleted, is_cancelled) if user.runs:
                user.abort(_pick(user.runs, which), has_deleted, is_cancelled)
            case s.Edit(model, kind, keeps_others):
                user.edit(model, kind, keeps_others)
            case s.Drop(table):
                self.warehouse.drop(table)
            case s.FixSources():
                user.fix_sources()
            case s.FixModels():
                user.fix_models()
            case s.Answer(reply, which) if incidents := self.oracle.ledger.unmerged:
                report = REPORT if "restate" in reply else None
                self._answer(_pick(incidents[::-1], which)["id"], reply, report)
            case s.Tick():
                self._tick()
            case s.Schedule():
                self._schedule()
            case s.Dequeue(which) if self._ours:
                self._dequeue(_pick(self._ours, which))
            case s.Work(which) if self._ours:
                self._work(_pick(self._ours, which))
            case s.Kill(which, is_silent) if self._ours:
                self._kill(_pick(self._ours, which), is_silent)
            case s.Settle():
                self._settle()
            case s.Wait(hours):
                self._pass_time(hours=hours)
            case s.Night():
                self.clock.sleep_until_morning()
            case s.LoseStore():
                self._simulator.lose_store()
                self.oracle.hear_of_lost_store()
                self.deploy()

    def _pass_time(self, **length):
        self.clock.advance(**length)
        self.warehouse.fall_due(self.user.today - 2)

    def _tick(self):
        for run in (run for run in self._ours if run in self._started):
            self._instance.report_engine_event("Still working.", run.record)
        sensor = self._repository.get_sensor_def(SENSOR)
        with dg.build_sensor_context(
            self._instance, self.cursor, repository_def=self._repository, sensor_name=SENSOR
        ) as context:
            context.log.disabled = True
            result = sensor.evaluate_tick(context)
        self.cursor = result.cursor
        self._enqueue(result.run_requests)
        has_work, unread = self._product.backlog()
        is_idle = not (has_work or self._ours or self.user.runs)
        self.oracle.after_tick(self._product.incidents(), self._green(), unread, is_idle)
        return is_idle

    def _schedule(self):
        schedule = self._repository.get_schedule_def(SCHEDULE)
        # Built by hand, a schedule's context cannot find an instance that is in memory.
        with (
            patch.object(dg.ScheduleEvaluationContext, "instance", self._instance),
            dg.build_schedule_context() as context,
        ):
            self._enqueue(schedule.evaluate_tick(context).run_requests, schedule.job_name)
        self.oracle.hear_of_schedule()

    def _enqueue(self, requests, job=None):
        for request in requests or ():
            run = Run(self._instance, next(self._numbers), request.job_name or job, request.tags)
            run.log(Event.RUN_ENQUEUED)
            self._ours[run] = request

    def _dequeue(self, run):
        if run not in self._started:
            self._started.add(run)
            run.log(Event.RUN_START)

    def _work(self, run):
        self._dequeue(run)
        if self._setup.is_file:
            self.warehouse.close()
        job = self._repository.get_job(run.record.job_name)
        try:
            run.call_ops(job, self._ours.pop(run).run_config)
            run.log(Event.RUN_SUCCESS)
        except dg.Failure as error:
            run.fail(error)
            self.oracle.hear_of_failure(error)
        self.oracle.ledger.note_first_readings(self._product.tables_read())
        self.oracle.after_our_run(unread=self._product.backlog()[1])

    def _kill(self, run, is_silent):
        self._dequeue(run)
        del self._ours[run]
        if not is_silent:
            run.log(Event.RUN_CANCELED)

    def _settle(self):
        """Returns whether the product is idle. It may be waiting for a run that is slow or dead."""
        for _ in range(_MOST_TICKS):
            for run in list(self._ours):
                self._work(run)
            self._pass_time(seconds=15)
            is_idle = self._tick()
            if not self._ours:
                return is_idle
        return self.oracle.report("End", "the sensor never stops asking for runs")

    def _answer(self, incident, reply, report=None):
        with suppress(DriftWatchError):  # a refusal
            self._product.answer(incident, reply, report)

    def _green(self):
        """Whether each badge passes, by its table and name."""
        keys = [key for key in self._checks if key.name in BADGES]
        latest = self._instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        passing = {key for key, record in latest.items() if record.status.value == "SUCCEEDED"}
        return {(key.asset_key.to_user_string(), key.name): key in passing for key in sorted(keys)}

    def _put_everything_right(self):
        for run in list(self.user.runs):
            self.user.advance(run)
        for step in (s.FixSources(), s.FixModels(), s.Schedule()):
            self._take(step)
        for number in range(_MOST_ROUNDS):
            is_idle = self._settle()
            answers = list(self.oracle.last_answers(is_late=number > 1))
            for answer in answers:
                self._answer(*answer)
            if not answers:
                if is_idle and all(self._green().values()):
                    break
                self._pass_time(minutes=10)  # until a run that died is missed
                if is_idle and number > 2:  # history that came back is read with the next day
                    self._take(s.Night())
                    self._take(s.Load())
                if is_idle:  # a partition that may have read a fault needs a rebuild, right or not
                    self.user.build(self.project.models, range(self.user.today))
                self._schedule()
        else:
            self._settle()
        self.oracle.check_the_end(self._green())


def _pick(things, which):
    return list(things)[which % len(things)]
