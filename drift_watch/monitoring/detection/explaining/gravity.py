"""How grave a finding is by its kind and size alone.

The world moves levels and mixes all the time. It does not respell a value, change a unit or send
rows twice, so those count at a smaller size.
"""

from typing import Literal

from drift_watch.monitoring.detection.finding import Finding

Gravity = Literal["minor", "major", "severe"]

_LOST_ROWS = 0.25
_FAR_OUT = 1.5  # where 1 is the edge of the expected range
_SHARE_WITH_A_CAUSE = 0.05
_SHARE_WITHOUT = 0.25


def gravity_of(finding: Finding) -> Gravity:
    observed, expected = finding.observed, finding.expected
    if finding.blocks:
        return "severe"
    if finding.metric == "schema":
        return "minor" if finding.schema_change == "added" else "severe"
    if finding.metric == "rows":
        if not observed:
            return "severe"
        is_major = observed <= (1 - _LOST_ROWS) * expected and finding.size >= _FAR_OUT
    elif finding.creep_from:
        is_major = False  # what took weeks can wait for the morning
    elif finding.unit == "share":
        least = _SHARE_WITH_A_CAUSE if finding.cause_code else _SHARE_WITHOUT
        is_sign_of_a_fault = bool(finding.cause_code) or finding.metric not in (
            "value_mix",
            "magnitude",
        )
        is_major = is_sign_of_a_fault and abs(observed - expected) >= least
        is_major &= bool(finding.cause_code) or finding.size >= _FAR_OUT
    else:
        is_major = finding.cause_code is not None
    return "major" if is_major else "minor"
