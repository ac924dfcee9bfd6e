"""The jobs behind a note's links: to answer, to give a repair, and to restate."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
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

AnswerChoice = Enum("AnswerChoice", {answer: answer for answer in links.ANSWERS})  # type: ignore[misc]


class AnswerConfig(dg.Config):
    incident: int = Field(description="The incident's number.")
    answer: AnswerChoice = Field(
        description=" ".join(f"{answer}: {meaning}" for answer, meaning in links.ANSWERS.items())
    )
    report: str = Field(default="", description="The report that a restatement is about, or all.")
    name: str = Field(description="Who is answering.")
    reason: str = Field(default="", description="Why. An answer needs one, and it is recorded.")
    more_incidents: list[int] = Field(default=[], description="Other incidents to answer alike.")
    until: str = Field(default="", description="The day on which a snooze ends.")
    owner: str = Field(
        default="", description="Whom to acknowledge for; the platform owner if empty."
    )


class RepairConfig(dg.Config):
    incident: int
    column: str
    expression: str = Field(description="SQL for what the column should have been.")


class RestateConfig(dg.Config):
    incident: int
    name: str = Field(default="", description="Who is asking.")
    dry_run: bool = Field(default=False, description="Only log what would be rebuilt.")
    accept: bool = Field(default=False, description="Accept rebuilt data that looks unusual.")


def manual_jobs(wrapped: ProjectContext) -> list[dg.JobDefinition]:
    store, settings = wrapped.project.store, wrapped.config.settings

    @dg.op(name="drift_watch_answer")
    def answer(context: dg.OpExecutionContext, config: AnswerConfig) -> None:
        """Records an owner's answer to an incident."""
        reply: Any = config.answer.value.replace("-", "_")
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

    @dg.op(name="drift_watch_start_restatement")
    def restate(context: dg.OpExecutionContext, config: RestateConfig) -> None:
        """Starts or resumes the rebuilding of an incident's affected partitions."""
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
