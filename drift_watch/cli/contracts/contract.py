"""`drift-watch contract`: versions, the producer's check, the gate on a file, and a first draft."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drift_watch.cli import options
from drift_watch.cli.files import file_options as option
from drift_watch.core.errors import printable

if TYPE_CHECKING:
    from collections.abc import Iterable

    from drift_watch.incidents.analysis.consumers import AffectedConsumer

app = typer.Typer(
    name="contract",
    help="Check data, events and versions against a contract.",
    no_args_is_help=True,
)

_Contract = Annotated[str, typer.Argument(help="An ODCS file, with #OBJECT if it has several.")]
_NoticeDays = Annotated[
    int | None,
    typer.Option(min=0, max=3650, help="Unless the old contract says.", show_default="30"),
]


@app.command()
def diff(
    old: Annotated[str, typer.Argument(help="A file, or a git ref.")],
    new: Annotated[Path, typer.Argument(help="The contract as it is to be.")],
    notice_days: _NoticeDays = None,
    definitions: Annotated[
        str | None, typer.Option(metavar="MODULE|FILE", help="List the consumers it concerns.")
    ] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Class a change, and exit 1 if the new version is too low for it."""
    from datetime import UTC, datetime

    from drift_watch.contracts.odcs.loading import load_contract
    from drift_watch.contracts.versioning.changes import difference
    from drift_watch.contracts.versioning.previous import load_base
    from drift_watch.contracts.versioning.verdict import VersionVerdict

    contract = load_contract(new)
    base = load_base(old, new)
    change = difference(base or contract, contract)
    verdict = VersionVerdict.of(change, datetime.now(UTC).date(), notice_days)
    document, lines = verdict.as_json(), verdict.lines()
    if base is None:
        lines = [
            f"At {old} there is no such file, and no contract with its id. Nothing was compared."
        ]
        document["reasons"] = lines
    if definitions and verdict.notice:
        from drift_watch.orchestration.inspection.project_loader import load_project
        from drift_watch.orchestration.loading.notices import consumers_of

        consumers = consumers_of(load_project(definitions), change)
        document["notice"]["consumers"] = [consumer._asdict() for consumer in consumers]
        lines += _consumer_lines(consumers)
    _print(document if as_json else lines)
    raise typer.Exit(int(not verdict.passed))


@app.command()
def check(
    contract: _Contract,
    sample: Annotated[Path, typer.Option(metavar="EVENT.json", help="From the producer's code.")],
    base: Annotated[
        str | None, typer.Option(metavar="OLD", help="The contract before: a file, or a git ref.")
    ] = None,
    notice_days: _NoticeDays = None,
    as_json: options.JsonFlag = False,
) -> None:
    """For the producer's CI: exit 1 if the event breaks the contract, or its version is too low."""
    from drift_watch.contracts.producer.check import check_sample

    result = check_sample(contract, sample, base, notice_days)
    _print(result.as_json() if as_json else result.lines())
    raise typer.Exit(int(not result.passed))


@app.command()
def notices(definitions: options.Definitions = None, as_json: options.JsonFlag = False) -> None:
    """List the project's breaking changes, with their dates and the consumers they concern."""
    from drift_watch.orchestration.inspection.project_loader import load_project, target_here
    from drift_watch.orchestration.loading import notices as of_project

    documents, lines = [], []
    for notice, consumers in of_project.notices(load_project(definitions or target_here())):
        reasons = [change.reason for change in notice.change.breaking]
        told = {"reasons": reasons, "consumers": [consumer._asdict() for consumer in consumers]}
        documents.append(notice.as_json() | told)
        lines.append(f"From {notice.starts} to {notice.ends}: {notice.name}.")
        lines += [*(f"  {reason}" for reason in reasons), *_consumer_lines(consumers)]
    _print({"notices": documents} if as_json else lines or ["No notices."])


@app.command()
def gate(
    contract: _Contract,
    file: option.File,
    suite: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also a Great Expectations suite, in JSON.")
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When it had to be fresh.", show_default="now"),
    ] = None,
    sensitive: option.Sensitive = None,
    table: option.TableOption = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    encoding: option.Encoding = None,
    null: option.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Judge a file as the gate would a batch, and exit 1 if it fails. Nothing is stored."""
    from drift_watch.cli.contracts.contract_files import gate_file, print_report, report_json
    from drift_watch.cli.files.file_session import FileSession

    with FileSession(table, dates, decimal, encoding, None, null, sensitive) as session:
        name, report = gate_file(session, contract, file, suite, as_of)
    if as_json:
        _print(report_json(report))
    else:
        print_report(file, name, report)
    raise typer.Exit(int(not report.passed))


@app.command()
def infer(
    file: option.File,
    sensitive: option.Sensitive = None,
    table: option.TableOption = None,
    dates: option.Dates = None,
    decimal: option.Decimal = None,
    encoding: option.Encoding = None,
    text: option.TextOption = None,
    null: option.Null = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print a draft of a contract that the file passes."""
    from drift_watch.cli.contracts.contract_files import draft_of_file
    from drift_watch.cli.files.file_session import FileSession
    from drift_watch.contracts.inference import as_yaml

    with FileSession(table, dates, decimal, encoding, text, null, sensitive) as session:
        document = draft_of_file(session, file)
    if as_json:
        _print(document)
    else:
        print(as_yaml(document), end="")


def _consumer_lines(consumers: "list[AffectedConsumer]") -> list[str]:
    listed = [f"  {each.name} ({each.owner}): {each.verdict}" for each in consumers]
    return ["It concerns:", *listed] if listed else ["It concerns no consumer in the lineage."]


def _print(result: "dict[str, object] | Iterable[str]") -> None:
    from drift_watch.cli.output import print_json

    if isinstance(result, dict):
        print_json(result)
    else:
        print("\n".join(map(printable, result)))
