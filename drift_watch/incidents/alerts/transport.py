"""HTTP and SMTP. Their errors can repeat a URL or a password, so none is passed on as it is."""

import json
import os
import smtplib
import ssl
from email.message import EmailMessage
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

SMTP_VARIABLE = "DRIFT_WATCH_SMTP_URL"
SECONDS = 8.0  # for each step of a delivery
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class UndeliveredError(Exception):
    def __init__(self, why: str, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class _NoRedirects(HTTPRedirectHandler):
    """A message goes only where the user said."""

    def redirect_request(self, *_: object) -> None:
        return None


def secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise UndeliveredError(f"the environment variable {variable} is not set")
    return value


def post(variable: str, document: object) -> None:
    url = secret(variable)
    if not url.startswith(("https://", "http://")):
        raise UndeliveredError(f"{variable} does not hold a URL that begins with https://")
    try:
        request = Request(url, json.dumps(document).encode(), {"Content-Type": "application/json"})
        build_opener(_NoRedirects).open(request, timeout=SECONDS).close()
    except HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "")
        seconds = float(wait) if wait.isdecimal() else 0
        raise UndeliveredError(f"the server answered {error.code}", seconds) from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        raise UndeliveredError(f"the server was not reached ({type(cause).__name__})") from None


def mail(email: EmailMessage) -> None:
    try:
        url = urlsplit(secret(SMTP_VARIABLE))
        if url.scheme not in ("smtp", "smtps") or not url.hostname:
            raise ValueError
        host, port = url.hostname, url.port or 0
    except ValueError:
        problem = f"write {SMTP_VARIABLE} like smtp://user:password@host:587, with / as %2F"
        raise UndeliveredError(problem) from None
    try:
        with _connected(host, port, is_tls=url.scheme == "smtps") as server:
            if url.username:
                if not isinstance(server.sock, ssl.SSLSocket) and host not in _THIS_MACHINE:
                    raise UndeliveredError("the mail server has no TLS, so no password was sent")
                server.login(unquote(url.username), unquote(url.password or ""))
            server.send_message(email)
    except smtplib.SMTPResponseException as error:
        raise UndeliveredError(f"the mail server answered {error.smtp_code}") from None
    except (OSError, ValueError) as error:
        raise UndeliveredError(f"the mail was not taken ({type(error).__name__})") from None


def _connected(host: str, port: int, *, is_tls: bool) -> smtplib.SMTP:
    tls = ssl.create_default_context()
    if is_tls:
        return smtplib.SMTP_SSL(host, port, timeout=SECONDS, context=tls)
    server = smtplib.SMTP(host, port, timeout=SECONDS)
    server.ehlo()
    if server.has_extn("starttls") and host not in _THIS_MACHINE:
        server.starttls(context=tls)
    return server
