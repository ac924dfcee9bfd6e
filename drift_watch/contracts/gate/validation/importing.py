"""Great Expectations takes seconds to import, so that is left until a batch needs it."""

import sys
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drift_watch.contracts.gate.validation.expectations import Validator


def validator_type() -> "type[Validator]":
    # It imports PySpark if that is installed, which ends the process, with code 0, if the main
    # module has no file. That is so under `python -c`, and in some worker processes.
    main = vars(sys.modules["__main__"])
    had_file = "__file__" in main
    main.setdefault("__file__", "")
    try:
        with warnings.catch_warnings(action="ignore"):  # about each optional package that it finds
            from drift_watch.contracts.gate.validation.expectations import Validator
    finally:
        if not had_file:
            del main["__file__"]
    return Validator
