"""How grave a finding is, for the metrics that have no rule of their own."""

from typing import Literal

from drift_watch.monitoring.detection.finding import Finding

Gravity = Literal["minor", "major", "severe"]

FAR_OUT = 1.5  # a finding's size, where 1 is the edge of the expected range


def gravity_by_size(finding: Finding) -> Gravity:
    """Levels and mixes move by themselves, so a change with a likely cause counts sooner."""
    shift = abs(finding.observed - finding.expected)
    if finding.creep_from:
        is_major = False  # what took weeks can wait for the morning
    elif finding.cause_code:
        is_major = finding.unit != "share" or shift >= 0.05
    else:
        is_major = finding.unit == "share" and shift >= 0.25 and finding.size >= FAR_OUT
    return "major" if is_major else "minor"


def minor_without_a_cause(finding: Finding) -> Gravity:
    return gravity_by_size(finding) if finding.cause_code else "minor"
