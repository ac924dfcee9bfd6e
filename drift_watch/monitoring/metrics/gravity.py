"""How grave a finding is: how much of the table is wrong, times how sure that is."""

from typing import Literal

from drift_watch.monitoring.detection.finding import Finding

Gravity = Literal["minor", "major", "severe"]

FAR_OUT = 1.5  # a finding's size, where 1 is the edge of the expected range
_SURE = 10.0  # a size past which it is no surer
_MAJOR = 0.3  # such as 3% of the rows for certain, or 20% of them far out


def affected_share(finding: Finding) -> float:
    """The share of the table's rows, or of a column's total, that is wrong."""
    if finding.affected is not None:
        return finding.affected
    shift = abs(finding.observed - finding.expected)
    if finding.unit in ("share", "hours"):
        return min(shift, 1)
    return min(shift / max(abs(finding.observed), abs(finding.expected), 1e-300), 1)


def _gravity(finding: Finding, certainty: float) -> Gravity:
    """What took weeks to creep in can wait for the morning."""
    weight = affected_share(finding) * min(certainty, _SURE)
    is_major = finding.size >= FAR_OUT and weight >= _MAJOR and not finding.creep_from
    return "major" if is_major else "minor"


def gravity_by_size(finding: Finding) -> Gravity:
    """A finding with a cause is surer."""
    return _gravity(finding, finding.size * (2 if finding.cause_code else 1))


def gravity_of_a_level(finding: Finding) -> Gravity:
    """Levels and mixes move by themselves, so one with no cause must be twice as far out."""
    if finding.cause_code:
        return gravity_by_size(finding)
    return _gravity(finding, finding.size / 2) if finding.size >= 2 * FAR_OUT else "minor"


def gravity_of_a_breach(finding: Finding) -> Gravity:
    """No real change in the business breaks a rule."""
    return _gravity(finding, 2 * finding.size)
