"""A time limit on using the store."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def with_timeout(use_the_store: Callable[[], T], seconds: float) -> T:
    """Return the call's result or raise TimeoutError, so a hung store cannot block a user's run."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(use_the_store())
        except Exception as error:  # noqa: BLE001 - raised again in the waiting thread
            result.set_exception(error)

    # Not an executor's thread: Python would wait for that one at exit.
    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise TimeoutError("the store did not answer") from None
