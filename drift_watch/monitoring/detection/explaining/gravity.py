"""How grave a finding is by itself, before anything is known of what it reaches."""

from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.metrics.metric import Gravity
from drift_watch.monitoring.metrics.registry import METRICS


def gravity_of(finding: Finding) -> Gravity:
    """What its metric makes of it, unless it is past the `block` of a user's check."""
    return "severe" if finding.blocks else METRICS[finding.metric].gravity(finding)
