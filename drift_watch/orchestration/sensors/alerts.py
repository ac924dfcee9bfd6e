"""Alerts have a sensor and a job of their own, so that a slow server delays nothing else."""

import dagster as dg

from drift_watch.core.periods import now
from drift_watch.incidents.alerts.delivery import deliver, is_anything_due
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.monitoring.locations import UNNAMED
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.scheduler import Scheduler
from drift_watch.orchestration.sensors.batches import ALERTS_JOB, one_op_job, tasks_of


def alerts_sensor(wrapped: ProjectContext) -> dg.SensorDefinition:
    """The sensor that composes the messages that are due. A run sends them, so a preview does not."""
    settings = wrapped.config.settings

    def alerter_in(scheduler: Scheduler) -> Alerter:
        location = settings.location or scheduler.location or UNNAMED
        return Alerter(scheduler.project, settings.alerts, settings.dagster_url, location)

    @dg.op(name="drift_watch_send_due_alerts")
    def send(context: dg.OpExecutionContext) -> None:
        """Sends the alerts that are due. One that is not delivered is tried again later."""
        tasks_of(context, wrapped.project.store)
        tried = deliver(alerter_in(Scheduler(wrapped, context)), now())
        for message in (message for message in tried if message.error):
            context.log.warning(f"Not delivered to {message.destination}: {message.error}.")
        context.log.info(f"Sent {sum(m.state == 'sent' for m in tried)} of {len(tried)}.")

    job = one_op_job(ALERTS_JOB, "send", send)

    @dg.sensor(name="drift_watch_alerts", job=job, **wrapped.sensor_options)
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Tells owners of incidents: at once if severity is high, or else in a daily digest."""
        scheduler = Scheduler(wrapped, context)
        alerter = alerter_in(scheduler)
        alerter.record_due(now())
        if alerter.is_shadow:
            return dg.SkipReason("In shadow mode: `drift-watch alerts` shows what would be sent.")
        if not is_anything_due(alerter, now()):
            return dg.SkipReason("Nothing is due.")
        return scheduler.request_alerts() or dg.SkipReason("Waiting for the run that sends them.")

    return sensor
