"""Alerts have a sensor of their own, so that a slow server holds nothing else up."""

import dagster as dg

from drift_watch.core.periods import now
from drift_watch.incidents.alerts.delivery import deliver
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.monitoring.locations import UNNAMED
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.sensors.main import TICK_SECONDS, first_status, location_of_sensor


def alerts_sensor(wrapped: ProjectContext) -> dg.SensorDefinition:
    settings = wrapped.config.settings

    @dg.sensor(
        name="drift_watch_alerts",
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus[first_status(wrapped)],
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Tells owners of incidents: at once if severity is high, or else in a daily digest."""
        location = settings.location or location_of_sensor(context)
        project = wrapped.whole_project(location)
        alerter = Alerter(project, settings.alerts, settings.dagster_url, location or UNNAMED)
        alerter.record_due(now())
        tried = deliver(alerter, now())
        for message in tried:
            if message.error:
                context.log.warning(f"Not delivered to {message.destination}: {message.error}.")
        if alerter.is_shadow:
            return dg.SkipReason("In shadow mode: `drift-watch alerts` shows what would be sent.")
        sent = sum(message.state == "sent" for message in tried)
        return dg.SkipReason(f"Sent {sent} of {len(tried)}." if tried else "Nothing is due.")

    return sensor
