"""The jobs behind a note's links: to answer, to give a repair, and to restate."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, get_args

import dagster as dg
from pydantic import Field

from drift_watch.core.documents.blocks import plain
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import parse_time
from drift_watch.incidents import records
from drift_watch.incidents.facts import Reply
from drift_watch.incidents.recovery.plan import restates_anyway
from drift_watch.incidents.recovery.progress import start
from drift_watch.incidents.rendering.note import links
from drift_watch.incidents.rendering.note.restatement import plan_lines
from drift_watch.incidents.review import consequence, give_repair, handle, review
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.runs import one_op_job


def _optional(kind: Any, default: object, description: str) -> dg.Field:
    """Unlike a field of `dg.Config`, it refuses null, so a blank line stops the launch."""
    return dg.Field(kind, default_value=default, description=description)


_CHOICES = [dg.EnumValue(answer, description=text) for answer, text in links.ANSWERS.items()]
_ANSWER = {
    "incident": dg.Field(int, description="The incident's number."),
    "answer": dg.Field(
        dg.Enum("Answer", _CHOICES), description=f"One of {', '.join(links.ANSWERS)}."
    ),
    "report": _optional(str, "", "The report that a restatement is about, or all."),
    "name": dg.Field(dg.StringSource, description="Who is answering."),
    "reason": _optional(str, "", "Why. An answer needs one, and it is recorded."),
    "more_incidents": _optional([int], [], "Other incidents to answer alike."),
    "until": _optional(str, "", "The day on which a snooze ends."),
    "owner": _optional(str, "", "Whom to acknowledge for; the platform owner if empty."),
}
_RESTATE = {
    "incident": dg.Field(int, description="The incident's number."),
    "name": _optional(dg.StringSource, "", "Who is asking."),
    "dry_run": _optional(bool, False, "Only log what would be rebuilt."),
    "accept": _optional(bool, False, "Accept rebuilt data that looks unusual."),
}


class RepairConfig(dg.Config):
    incident: int
    column: str
    expression: str = Field(description="SQL for what the column should have been.")


def manual_jobs(wrapped: ProjectContext) -> list[dg.JobDefinition]:
    store, settings = wrapped.project.store, wrapped.config.settings

    @dg.op(name="drift_watch_answer", config_schema=_ANSWER)
    def answer(context: dg.OpExecutionContext) -> None:
        """Records an owner's answer to an incident."""
        config = SimpleNamespace(**context.op_config)
        reply = config.answer.replace("-", "_")
        ids = list(dict.fromkeys([config.incident, *config.more_incidents]))
        with _as_failures():
            if reply in get_args(Reply):
                reports = [config.report] if config.report else []
                answered = review(store, ids, reply, reports, config.name, config.reason)
            else:
                until = parse_time(config.until) if config.until else None
                answered = handle(store, ids, reply, config.name, config.owner, until)
        for incident in answered:
            context.log.info(f"Recorded. Incident {incident.id} is now {incident.state}.")
            if reply in get_args(Reply) and (text := consequence(incident)):
                context.log.info(text)
            if reply == "no_restate" and (warning := restates_anyway(incident, config.report)):
                context.log.warning(warning)

    @dg.op(name="drift_watch_give_repair")
    def repair(context: dg.OpExecutionContext, config: RepairConfig) -> None:
        """Records your own repair, which is then used to estimate an incident's impact."""
        with _as_failures():
            give_repair(store, config.incident, config.column, config.expression, settings.dialect)
        context.log.info("Recorded. The impact will be estimated again, and added to the note.")

    @dg.op(name="drift_watch_start_restatement", config_schema=_RESTATE)
    def restate(context: dg.OpExecutionContext) -> None:
        """Starts or resumes the rebuilding of an incident's affected partitions."""
        config = SimpleNamespace(**context.op_config)
        with _as_failures():
            if not config.dry_run:
                start(store, config.incident, config.name, accepts=config.accept)
            incident = store.fetch(records.load, config.incident)
        context.log.info("\n".join(map(plain, plan_lines(incident))))

    return [
        one_op_job(links.REVIEW_JOB, links.REVIEW_OP, answer),
        one_op_job(links.REPAIR_JOB, links.REPAIR_OP, repair),
        one_op_job(links.RESTATE_JOB, links.RESTATE_OP, restate),
    ]


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except DriftWatchError as error:
        raise dg.Failure(str(error)) from None
