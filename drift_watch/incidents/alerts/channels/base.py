"""What a channel must provide, and the helpers that channels share."""

import json
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, TypeVar

from drift_watch.core.records import Json, Setting
from drift_watch.incidents.alerts.outbox import Destination, Message, Notification

T = TypeVar("T")
Payload = TypeVar("Payload")

TIMEOUT_SECONDS = 8.0  # for each step of a delivery
# urllib3 logs the path of each request, and a webhook's path is its password.
_is_posting = ContextVar("is_posting", default=False)


class UndeliveredError(Exception):
    """A send failed. The reason is stored and logged, so it must contain no URL or password."""

    def __init__(self, why: str, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class AlertChannel(ABC, Generic[Payload]):
    """One way to deliver a notification. Storing, ordering and retrying are done for it."""

    name: ClassVar[str]  # stored with each message, so it must never change
    RouteKeys: ClassVar[type[Setting]]  # the keys that it adds to a route; the first turns it on
    max_bytes: ClassVar[int]  # a digest with more text than this is split
    # A pager keeps an alert open under its `dedup_key`, and is told to acknowledge and resolve it.
    can_resolve: ClassVar[bool] = False
    attaches_page: ClassVar[bool] = False

    @abstractmethod
    def destinations(self, route: Any) -> Iterator[Destination]:
        """Where a route, which has the fields of `RouteKeys`, sends through this channel."""

    @abstractmethod
    def render(self, notification: Notification) -> Sequence[Payload]:
        """What to send, in order. No text in it may be readable as markup."""

    @abstractmethod
    def send(self, payload: Payload, to: Destination) -> None:
        """Send one payload, or raise `UndeliveredError`."""

    def fits(self, messages: Sequence[Message]) -> bool:
        """Whether these messages are small enough to go out as one digest."""
        texts = [(m.subject, m.lines, m.link, " " * 50) for m in messages]
        return json_size(texts) <= self.max_bytes

    def variables(self, to: Destination) -> list[str]:
        """The environment variables that must be set to send there."""
        return [to.target, *filter(None, [to.key_variable])]


def secret(variable: str) -> str:
    """The value of an environment variable that a delivery needs."""
    if not (value := os.environ.get(variable, "").strip()):
        raise UndeliveredError(f"the environment variable {variable} is not set")
    return value


def packed(items: Iterable[T], fits: Callable[[Sequence[T]], bool]) -> Iterator[list[T]]:
    """Group items in order, as many together as fit. One that is too large goes alone."""
    part: list[T] = []
    for item in items:
        if part and not fits([*part, item]):
            yield part
            part = []
        part.append(item)
    if part:
        yield part


def json_size(document: object) -> int:
    """Its size in bytes as sent, which is never less than a service's count of characters."""
    return len(json.dumps(document))


for _logger in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(lambda _: not _is_posting.get())


def post(variable: str, document: Json) -> None:
    """Post to the URL in an environment variable, or raise `UndeliveredError`."""
    import requests

    class SystemTrust(requests.adapters.HTTPAdapter):
        def cert_verify(self, conn: Any, *_: Any, **__: Any) -> None:
            """Name no CAs, so that urllib3 trusts the system's, as email does."""

    url, session = secret(variable), requests.Session()
    session.mount("https://", SystemTrust())
    if not url.startswith(("https://", "http://")):
        raise UndeliveredError(f"{variable} must be a URL that begins with https://")
    _is_posting.set(True)
    try:
        response = session.post(
            url,
            json=document,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,  # a message goes only where the user said
            auth=lambda request: request,  # and takes no password from .netrc with it
            stream=True,  # the reply's body is not needed
        )
        response.close()
    except (OSError, ValueError) as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise UndeliveredError(
            f"the server could not be reached ({type(cause).__name__})"
        ) from None
    finally:
        session.close()
        _is_posting.set(False)
    if response.status_code >= 300:
        wait = response.headers.get("Retry-After", "")
        seconds = float(wait) if wait.isdecimal() else 0
        raise UndeliveredError(f"the server answered {response.status_code}", seconds)
