"""`drift-watch contract`: versions, the producer's check, the gate on a file, and a first draft."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.deployment import open_project
from drift_watch.cli.output import print_json, print_result

if TYPE_CHECKING:
    from drift_watch.incidents.triage.what_if import AffectedConsumer

app = Typer(
    name="contract", help="Check data and versions against a contract.", no_args_is_help=True
)

_Contract = Annotated[str, Argument(help="An ODCS file, with #OBJECT if it has several.")]
_NoticeDays = Annotated[
    int | None,
    Option(
        min=0, max=3650, help="Days of notice, if the old contract sets none.", show_default="30"
    ),
]


@app.command()
def diff(
    old: Annotated[str, Argument(help="A file, or a git ref.")],
    new: Annotated[Path, Argument(help="The new version of the contract.")],
    notice_days: _NoticeDays = None,
    definitions: Annotated[
        str | None, Option(metavar="MODULE|FILE", help="Also list the affected consumers.")
    ] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Classify a contract's change, and exit 1 if the new version is too low for it."""
    from drift_watch.contracts.odcs.loading import load_base, load_contract
    from drift_watch.contracts.versioning import changes, notice

    contract = load_contract(new)
    base = load_base(old, new)
    change = changes.diff_contracts(base or contract, contract)
    verdict = notice.VersionVerdict.of(change, datetime.now(UTC).date(), notice_days)
    document, lines = verdict.as_json(), verdict.lines()
    if base is None:
        problem = f"At {old} there is no such file, and no contract with its id."
        document["reasons"] = lines = [f"{problem} Nothing was compared."]
    if definitions and verdict.notice:
        from drift_watch.orchestration.loading.notices import consumers_of

        consumers = consumers_of(open_project(definitions), change)
        document["notice"]["consumers"] = [consumer._asdict() for consumer in consumers]
        lines += _consumer_lines(consumers)
    print_result(as_json, document, lines)
    raise Exit(int(not verdict.passed))


@app.command()
def check(
    contract: _Contract,
    sample: Annotated[Path, Option(metavar="EVENT.json", help="A sample event to check.")],
    base: Annotated[
        str | None, Option(metavar="OLD", help="The previous contract: a file, or a git ref.")
    ] = None,
    notice_days: _NoticeDays = None,
    as_json: options.JsonFlag = False,
) -> None:
    """For the producer's CI: exit 1 if the event breaks the contract, or its version is too low."""
    from drift_watch.contracts.producer.check import check_sample

    result = check_sample(contract, sample, base, notice_days)
    print_result(as_json, result.as_json(), result.lines())
    raise Exit(int(not result.passed))


@app.command()
def notices(definitions: options.Definitions = None, as_json: options.JsonFlag = False) -> None:
    """List the project's breaking changes, with their dates and the consumers they affect."""
    from drift_watch.orchestration.loading import notices as of_project

    documents, lines = [], []
    for notice, consumers in of_project.notices(open_project(definitions)):
        reasons = [change.reason for change in notice.change.breaking]
        details = {"reasons": reasons, "consumers": [consumer._asdict() for consumer in consumers]}
        documents.append(notice.as_json() | details)
        lines.append(f"From {notice.starts} to {notice.ends}: {notice.name}.")
        lines += [*(f"  {reason}" for reason in reasons), *_consumer_lines(consumers)]
    print_result(as_json, {"notices": documents}, lines or ["No notices."])


@app.command()
def gate(
    contract: _Contract,
    file: options.File,
    suite: Annotated[
        Path | None, Option(metavar="FILE", help="Also run this Great Expectations suite (JSON).")
    ] = None,
    as_of: Annotated[
        str | None,
        Option(metavar="TIME", help="The time at which freshness is checked.", show_default="now"),
    ] = None,
    sensitive: options.Sensitive = None,
    table: options.TableOption = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    null: options.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Check a file against a contract, and exit 1 if it fails. Nothing is stored."""
    from drift_watch.cli.contracts.gate_file import gate_file, print_report
    from drift_watch.cli.files.file_session import FileSession

    with FileSession(table, dates, decimal, encoding, None, null, sensitive) as session:
        name, report = gate_file(session, contract, file, suite, as_of)
    print_report(file, name, report, as_json)
    raise Exit(int(not report.passed))


@app.command()
def infer(
    file: options.File,
    sensitive: options.Sensitive = None,
    table: options.TableOption = None,
    dates: options.Dates = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    text: options.TextOption = None,
    null: options.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print a draft of a contract that the file passes."""
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.contracts.inference import as_yaml, draft
    from drift_watch.warehouse.privacy.policy import Privacy

    session = FileSession(table, dates, decimal, encoding, text, null, sensitive)
    with session, session.opened(file, is_strict=True) as rows:  # as the gate will read it
        session.require_columns([column.name for column in rows.columns])
        document = draft(session.name_of(file), rows, rows.profile_all(Privacy(session.marked)))
    if as_json:
        print_json(document)
    else:
        print(as_yaml(document), end="")


def _consumer_lines(consumers: "list[AffectedConsumer]") -> list[str]:
    listed = [f"  {each.name} ({each.owner}): {each.verdict}" for each in consumers]
    heading = "Affected consumers:" if listed else "No consumer in the lineage is affected."
    return [heading, *listed]
