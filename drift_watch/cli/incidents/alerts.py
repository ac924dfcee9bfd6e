"""`drift-watch alerts`: what was sent, or in shadow mode would have been."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment
from drift_watch.cli.output import print_json, print_table
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.wording import moment

_LATEST = 50
_IN_JSON = {"kind", "incident", "owner", "subject", "lines", "at", "state", "attempts", "error"}


def alerts(
    incident: Annotated[
        int | None, Option(metavar="ID", help="Print this incident's messages in full.")
    ] = None,
    test: Annotated[bool, Option("--test", help="Send a test to each route.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the latest messages, and whether each was delivered."""
    from drift_watch.incidents import records
    from drift_watch.incidents.alerts.outbox import messages

    if test:
        return _test_routes(config, as_json)
    with open_deployment(config).store.read() as tx:
        found = messages(tx, None if incident is None else records.load(tx, incident).id)
    found = [message for message in found if message.state != "noted"]
    if as_json:
        dumped = ((m.model_dump(mode="json", include=_IN_JSON), m.destination) for m in found)
        documents = [fields | {"to": to and str(to)} for fields, to in dumped]
        print_json({"messages": documents})
        return
    rows = []
    for m in found[-_LATEST:]:
        state = f"{m.state}: {m.error}" if m.error else m.state
        rows.append((moment(m.at), m.incident, m.kind, m.owner, m.destination or "", state))
    print_table(("when", "incident", "kind", "owner", "to", "state"), rows, "No messages.")
    for text in dict.fromkeys("\n".join((m.subject, *m.lines)) for m in found if incident):
        print(f"\n{text}")


def _test_routes(path: Path | None, as_json: bool) -> None:
    from drift_watch.config.loading import load_config
    from drift_watch.incidents.alerts.delivery import send_test

    settings = load_config(path or options.DEFAULT_CONFIG).settings.alerts
    destinations = dict.fromkeys(to for route in settings.routes for to in route.destinations)
    if not destinations:
        raise DriftWatchError(
            "There is nothing to test, because the config has no `alerts.routes`."
        )
    results = {str(to): send_test(to, settings) for to in destinations}
    if as_json:
        print_json({"routes": [{"to": to, "error": error} for to, error in results.items()]})
    else:
        print_table(("to", "result"), [(to, error or "sent") for to, error in results.items()], "")
    raise Exit(int(any(results.values())))
