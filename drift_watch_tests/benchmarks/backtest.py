"""Every metric of a year of flights, backtested."""

import tempfile
from pathlib import Path

from drift_watch.cli.files.file_session import FileSession
from drift_watch.core.periods import GrainCalendar, now
from drift_watch.core.state.store import Store
from drift_watch.monitoring.file_history import PeriodCut
from drift_watch.monitoring.metrics.history import history_of, record_metrics
from drift_watch.monitoring.records import ProfileResult
from drift_watch_tests.benchmarks.detection import tables
from drift_watch_tests.benchmarks.measuring import DRIFT_WATCH, run


def main():
    with tempfile.TemporaryDirectory() as folder:
        tables()["flights"].to_parquet(file := f"{folder}/flights.parquet")
        with FileSession(*[None] * 7) as session:
            runs, _ = session.history(file, PeriodCut("day", GrainCalendar()))
        times = dict.fromkeys(("since", "read_at"), now())
        with Store(f"sqlite:///{folder}/store.db", "default").write() as tx:
            record_metrics(
                tx, "flights", [ProfileResult(**dict(r), asset="flights", **times) for r in runs]
            )
            metrics = len(history_of(tx, "flights"))
        (config := Path(folder, "c.yaml")).write_text("watch: flights\nstore: sqlite:///store.db")
        done = run(*DRIFT_WATCH, "backtest", "--metric", "all", "--days", 365, "--config", config)
    print(f"{metrics} metrics over {len(runs)} days: {done.seconds:.1f} s")


if __name__ == "__main__":
    main()
