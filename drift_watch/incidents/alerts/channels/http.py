"""Post JSON to a secret URL, keeping that URL out of every error and log."""

import logging
import ssl
from contextvars import ContextVar

from drift_watch.core.records import Json
from drift_watch.incidents.alerts.channels.base import TIMEOUT_SECONDS, UndeliveredError, secret

# urllib3 logs the path of each request, and a webhook's path is its password.
_is_posting = ContextVar("is_posting", default=False)
for _logger in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(lambda _: not _is_posting.get())


def post(variable: str, document: Json) -> None:
    """Post to the URL in an environment variable, or raise `UndeliveredError`."""
    import requests

    url, trusted = secret(variable), ssl.get_default_verify_paths()
    if not url.startswith(("https://", "http://")):
        raise UndeliveredError(f"{variable} does not hold a URL that begins with https://")
    _is_posting.set(True)
    try:
        response = requests.post(
            url,
            json=document,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,  # a message goes only where the user said
            auth=lambda request: request,  # and takes no password from .netrc with it
            verify=trusted.cafile or trusted.capath or True,  # the system's CAs, as for email
            stream=True,  # the reply's body is not needed
        )
        response.close()
    except (OSError, ValueError) as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise UndeliveredError(f"the server was not reached ({type(cause).__name__})") from None
    finally:
        _is_posting.set(False)
    if response.status_code >= 300:
        wait = response.headers.get("Retry-After", "")
        seconds = float(wait) if wait.isdecimal() else 0
        raise UndeliveredError(f"the server answered {response.status_code}", seconds)
