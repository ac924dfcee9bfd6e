"""Notice when dagster-dbt starts dbt, and when dbt has ended. It has no hook for either.

A component makes its own resource, and a function need not yield what dbt reports. So only the
class of the invocations sees them all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")
Listener = Callable[[Any], None]
_LISTENERS: list[Listener] = []  # not a context variable, as a step may start dbt from a thread


@contextmanager
def on_each_invocation(listener: Listener) -> Iterator[None]:
    """Meanwhile, give the listener each `DbtCliInvocation` that this process starts."""
    _announce_invocations()
    _LISTENERS.append(listener)
    try:
        yield
    finally:
        _LISTENERS.remove(listener)


def is_listened_to() -> bool:
    return bool(_LISTENERS)


@cache
def _announce_invocations() -> None:
    kind = import_module("dagster_dbt").DbtCliInvocation
    initialize = kind.__init__

    @wraps(initialize)
    def announcing(invocation: Any, *arguments: Any, **named: Any) -> None:
        initialize(invocation, *arguments, **named)
        for listener in [*_LISTENERS]:
            listener(invocation)

    kind.__init__ = announcing


def when_ended(invocation: Any, callback: Callable[[], None]) -> None:
    """Call back once dbt has exited, before the user's code can remove or replace its artifacts.

    `stream`, `stream_raw_events`, `wait` and `get_error` all end by asking `is_successful`.
    """
    ask = invocation.is_successful

    def is_successful() -> Any:
        answer = ask()
        callback()
        return answer

    invocation.is_successful = is_successful


def kept_with(invocation: Any, make: Callable[[], T]) -> T:
    """What `make` gave when this was first asked for the invocation."""
    if "_drift_watch" not in vars(invocation):
        invocation._drift_watch = make()
    kept: T = invocation._drift_watch
    return kept
