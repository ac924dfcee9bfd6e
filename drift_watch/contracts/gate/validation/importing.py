"""Great Expectations takes seconds to import, so that is left until a batch needs it."""

import io
import sys
import warnings
from contextlib import redirect_stderr, suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drift_watch.contracts.gate.validation.expectations import Validator


@cache
def validator_type() -> "type[Validator]":
    """Import Great Expectations, and return the class that runs it."""
    with warnings.catch_warnings(action="ignore"):  # about each optional package that it finds
        _rule_out_unusable_spark_connect()
        from drift_watch.contracts.gate.validation.expectations import Validator
    return Validator


def _rule_out_unusable_spark_connect() -> None:
    """Great Expectations imports Spark Connect if it can, and expects at worst an ImportError.

    But if Connect's packages are missing and the main module has no file, as under `python -c`,
    PySpark takes the process for one of its doctests, says so, and exits with code 0.
    """
    try:
        with suppress(ImportError), redirect_stderr(io.StringIO()):
            import_module("pyspark.sql.connect")
    except SystemExit:
        sys.modules["pyspark.sql.connect"] = None  # type: ignore[assignment]  # now an ImportError
