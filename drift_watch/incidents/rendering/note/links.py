"""How an owner answers: a prefilled launchpad in Dagster, or a command."""

import json
import shlex
from dataclasses import dataclass
from urllib.parse import quote

from drift_watch.core.documents.blocks import Link

REVIEW_JOB = "drift_watch_review"
REVIEW_OP = "answer"
RESTATE_JOB, RESTATE_OP = "drift_watch_restate", "restate"
REPAIR_JOB, REPAIR_OP = "drift_watch_repair", "repair"
# As the launchpad explains them.
ANSWERS = {
    "defect": "The data is wrong, and must be fixed.",
    "not-defect": "The change is real and will last. It becomes the baseline.",
    "one-off": "The change is real, but will not last.",
    "restate": "The report must be rebuilt from fixed data.",
    "no-restate": "The report may stay as it was published.",
    "acknowledge": "Stop the reminders to an owner.",
    "snooze": "Pause the alerts until a date.",
    "release": "End the incident's hold on builds.",
}


@dataclass(frozen=True)
class Links:
    """Makes the links and commands with which an owner acts on an incident."""

    location: str | None = None  # without it, Dagster looks for the job in every location
    program: str = "drift-watch"
    options: tuple[str, ...] = ()  # that the command needs to find the same store

    def answer(self, incident: int, *reports: str, instead_of: str = "") -> Link:
        """A link to answer. The launchpad takes one report at a time, so it gets the first."""
        report = reports[0] if reports else None
        replies = ("restate", "no-restate") if report else ("defect", "not-defect", "one-off")
        fields = [f"incident: {incident}", *([f"report: {json.dumps(report)}"] if report else [])]
        fields += ["# Give one of these answers:", *(f"#   {r}: {ANSWERS[r]}" for r in replies)]
        fields += ["answer: ", "# Who you are, and why. Both are recorded.", "name: ", "reason: "]
        suggested = next(reply for reply in replies if reply != instead_of.replace("_", "-"))
        words = ["review", str(incident), suggested]
        words += (word for name in reports for word in ("--report", name))
        words += ["--name", "NAME", "--reason", "WHY"]
        label = "Change the answer" if instead_of else "Answer"
        return self._link(label, REVIEW_JOB, REVIEW_OP, fields, words)

    def restate(self, incident: int) -> Link:
        fields = [f"incident: {incident}", "# Who you are.", "name: ", "dry_run: false"]
        words = ["restate", str(incident), "--name", "NAME"]
        return self._link("Restate", RESTATE_JOB, RESTATE_OP, fields, words)

    def repair(self, incident: int, column: str) -> Link:
        fields = [f"incident: {incident}", f"column: {json.dumps(column)}"]
        fields += [
            "# SQL for what the column should have been, such as amount / 100.",
            "expression: ",
        ]
        words = ["impact", column, "--incident", str(incident), "--repair", "EXPRESSION"]
        return self._link("Give a correction", REPAIR_JOB, REPAIR_OP, fields, words)

    def note(self, incident: int, table: str) -> Link:
        command = shlex.join([self.program, "incidents", "show", str(incident), *self.options])
        return Link("See what is left to do", f"/assets/{quote(table)}?view=checks", command)

    def asset(self, name: str) -> Link:
        return Link("Open the asset", f"/assets/{quote(name)}")

    def _link(self, label: str, job: str, op: str, fields: list[str], words: list[str]) -> Link:
        config = f"ops:\n  {op}:\n    config:\n" + "".join(f"      {f}\n" for f in fields)
        place = f"/guess/{job}"
        if self.location:
            place = f"/locations/{quote(self.location, safe='')}/jobs/{job}"
        path = f"{place}/playground/setup?config={quote(config, safe='')}"
        return Link(label, path, shlex.join([self.program, *words, *self.options]))
