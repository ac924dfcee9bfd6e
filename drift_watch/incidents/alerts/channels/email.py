"""Email, over SMTP. Its errors can repeat a password, so none is passed on as it is."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator

from drift_watch.core.records import ONE_OR_MORE, Setting
from drift_watch.incidents.alerts.channels import base
from drift_watch.incidents.alerts.channels.base import AlertChannel, UndeliveredError
from drift_watch.incidents.alerts.outbox import Destination, Notification

SMTP_VARIABLE = "DRIFT_WATCH_SMTP_URL"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def _address(text: str) -> str:
    if not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII):
        raise ValueError("write one address, such as data@example.com")
    return text


Address = Annotated[str, AfterValidator(_address)]


class EmailChannel(AlertChannel[EmailMessage]):
    name = "email"
    max_bytes = 3_000_000  # which encoding can triple; mail servers commonly take 10 MB
    attaches_page = True

    class RouteKeys(Setting):
        email: Annotated[tuple[Address, ...], ONE_OR_MORE] = ()

    def destinations(self, route: RouteKeys) -> Iterator[Destination]:
        return (Destination(channel=self.name, target=address) for address in route.email)

    def variables(self, to: Destination) -> list[str]:
        return [SMTP_VARIABLE]

    def render(self, notification: Notification) -> list[EmailMessage]:
        messages, sender, page = notification
        first, email = messages[0], EmailMessage()
        email["From"] = sender
        email["Subject"] = notification.subject.replace("=?", "= ?")  # or it is decoded as MIME
        email["Date"] = format_datetime(first.at)
        email["Message-ID"] = f"<{first.key}@drift-watch>"  # the same in a retry
        email["Auto-Submitted"] = "auto-generated"
        parts = [m.paragraph + (f"\nAnswer: {m.link}" if m.link else "") for m in messages]
        if page and len(page.encode()) > self.max_bytes:
            command = f"drift-watch incidents show {first.incident} --html FILE"
            page, parts = None, [*parts, f"The page is too large to attach. `{command}` writes it."]
        email.set_content("\n\n".join(parts), cte="quoted-printable")
        if page:
            name = f"incident-{first.incident}.html"
            email.add_attachment(page, subtype="html", filename=name, cte="base64")
        return [email]

    def send(self, payload: EmailMessage, to: Destination) -> None:
        try:
            url = urlsplit(base.secret(SMTP_VARIABLE))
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
                        why = "the mail server has no TLS, so no password was sent"
                        raise UndeliveredError(why)
                    server.login(unquote(url.username), unquote(url.password or ""))
                payload["To"] = to.target
                server.send_message(payload)
        except smtplib.SMTPResponseException as error:
            raise UndeliveredError(f"the mail server answered {error.smtp_code}") from None
        except (OSError, ValueError) as error:
            raise UndeliveredError(f"the mail could not be sent ({type(error).__name__})") from None


def _connected(host: str, port: int, *, is_tls: bool) -> smtplib.SMTP:
    tls = ssl.create_default_context()
    if is_tls:
        return smtplib.SMTP_SSL(host, port, timeout=base.TIMEOUT_SECONDS, context=tls)
    server = smtplib.SMTP(host, port, timeout=base.TIMEOUT_SECONDS)
    server.ehlo()
    if server.has_extn("starttls") and host not in _THIS_MACHINE:
        server.starttls(context=tls)
    return server
