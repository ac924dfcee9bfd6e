"""dbt's environment variables, as the installed dbt reads them. Names are given without `DBT_`."""

import os
import re
from importlib.metadata import PackageNotFoundError, version

# dbt 1.11 gave each variable a second name, DBT_ENGINE_..., which outranks the first. Its
# `env_var()` has followed that from the start, and its options from 1.11.8.
_IN_TEMPLATES, _IN_OPTIONS = (1, 11, 0), (1, 11, 8)
_OF_THE_CONNECTION = re.compile(r"DBT_(?:ENGINE_)?(TARGET|PROFILE|PROFILES_DIR|PROJECT_DIR)")


def dbt_option(name: str, from_dagster: object = None) -> str | None:
    """The option as dbt sees it. `from_dagster` is passed in `DBT_`, so `DBT_ENGINE_` wins."""
    engines = os.environ.get(f"DBT_ENGINE_{name}")
    if engines and _installed() >= _IN_OPTIONS:
        return engines
    return str(from_dagster) if from_dagster else os.environ.get(f"DBT_{name}") or None


def dbt_flag(name: str) -> bool:
    return (dbt_option(name) or "").strip().lower() in ("1", "true", "t", "yes", "y", "on")


def template_variable(variable: str) -> str | None:
    """What `env_var(variable)` gives in a profile."""
    own = _OF_THE_CONNECTION.fullmatch(variable)
    if own and _installed() >= _IN_TEMPLATES:
        return os.environ.get(f"DBT_ENGINE_{own[1]}", os.environ.get(f"DBT_{own[1]}"))
    return os.environ.get(variable)


def _installed() -> tuple[int, ...]:
    try:
        return tuple(map(int, re.findall(r"\d+", version("dbt-core"))[:3]))
    except PackageNotFoundError:  # it is installed elsewhere, and whoever set the variable uses it
        return _IN_OPTIONS
