"""Rules for Conflict: hold the column against the claims that its documentation makes."""

import re

from drift_watch.tree.decide import Answer
from drift_watch.tree.rules.proof import CannotTell, no, yes
from drift_watch.tree.slices import ConflictSlice, RunSummary, WideConflictSlice

_UPPER_CASE = re.compile(r"\bupper[- ]?case|\bISO[- ]?(4217|3166)", re.IGNORECASE)
_LOWER_CASE = re.compile(r"\blower[- ]?case", re.IGNORECASE)
_NEVER_NULL = re.compile(r"\bnever (null|empty|missing)\b", re.IGNORECASE)
_NEVER_NEGATIVE = re.compile(r"\b(never |non-?)negative\b", re.IGNORECASE)
_TAX = re.compile(r"\b(tax(es)?|VAT|GST)\b", re.IGNORECASE)
_UNIT = re.compile(r"\b(cents|pence|dollars|euros|percent|(milli)?seconds)\b", re.IGNORECASE)

_TAX_RATES = (0.03, 0.35)
_UNIT_FACTOR = 30  # the nearest two units, seconds and minutes, are twice as far apart


def documented_claims(question: ConflictSlice) -> Answer | CannotTell:
    if broken := _broken_claim(question.meaning, question.current):
        return yes(broken)
    column = question.current.column
    is_numeric = column is not None and column.mean is not None
    if is_numeric and (_TAX.search(question.meaning) or _UNIT.search(question.meaning)):
        return CannotTell("claim_needs_baseline")
    return no("no_claim_broken")


def change_of_meaning(question: WideConflictSlice) -> Answer | CannotTell:
    """A step in level can fit a change of meaning, but cannot prove one."""
    if broken := _broken_claim(question.meaning, question.current):
        return yes(broken)
    was, now = question.baseline.column, question.current.column
    if not (was and now and was.mean and now.mean):
        return CannotTell("no_level_to_compare")
    step = max(abs(now.mean / was.mean), abs(was.mean / now.mean))
    if _TAX.search(question.meaning) and _TAX_RATES[0] <= step - 1 <= _TAX_RATES[1]:
        return CannotTell("step_fits_tax")
    if _UNIT.search(question.meaning) and step >= _UNIT_FACTOR:
        return CannotTell("step_fits_unit")
    return no("no_step_fits")


def _broken_claim(meaning: str, summary: RunSummary) -> str | None:
    column = summary.column
    if column is None:
        return None
    shapes = "".join(column.shapes or ())  # in which "A" stands for capitals, and "a" for the rest
    if _LOWER_CASE.search(meaning):
        if not _UPPER_CASE.search(meaning) and "A" in shapes:
            return "not_lower_case"
    elif _UPPER_CASE.search(meaning) and "a" in shapes:
        return "not_upper_case"
    if _NEVER_NULL.search(meaning) and column.nulls:
        return "has_nulls"
    if _NEVER_NEGATIVE.search(meaning) and any(
        band.startswith("-") for band in column.magnitudes or ()
    ):
        return "has_negatives"
    return None
