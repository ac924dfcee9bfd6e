"""Faults that the product must not have. Each is put into it, to show that the oracle objects."""

from unittest.mock import patch

from drift_watch.monitoring.records import Materialization

KNOWN_FAULTS = {
    "a build is a moment": patch.object(Materialization, "began", property(lambda b: b.at)),
    "a failed step has written nothing": patch(
        "drift_watch.orchestration.sensors.unfinished._unfinished_in", return_value=()
    ),
    "rows with no time are not counted": patch(
        "drift_watch.monitoring.profiling.read_undated", return_value=[]
    ),
    "a period is not compared with its last version": patch(
        "drift_watch.monitoring.revisions.periods.Versions._former", return_value=None
    ),
    "a new store knows nothing": patch("drift_watch.orchestration.sensors.main.take_over"),
}
