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


@dataclass(frozen=True)
class Links:
    """Makes the links and commands with which an owner acts on an incident."""

    location: str | None = None  # without it, Dagster looks for the job in every location
    program: str = "drift-watch"
    options: tuple[str, ...] = ()  # that the command needs to find the same store

    def answer(self, incident: int, *reports: str) -> Link:
        """A link to answer. The launchpad takes one report at a time, so it gets the first."""
        report = reports[0] if reports else None
        replies = ("restate", "no_restate") if report else ("defect", "not_defect", "one_off")
        fields = [f"incident: {incident}", f'answer: ""  # {" or ".join(replies)}']
        fields += [f"report: {json.dumps(report)}"] if report else []
        fields += ['name: ""', 'reason: ""']
        words = ["review", str(incident), replies[0].replace("_", "-")]
        words += (word for name in reports for word in ("--report", name))
        words += ["--name", "NAME", "--reason", "WHY"]
        return self._link("Answer", REVIEW_JOB, REVIEW_OP, fields, words)

    def restate(self, incident: int) -> Link:
        fields = [f"incident: {incident}", 'name: ""', "dry_run: false"]
        words = ["restate", str(incident), "--name", "NAME"]
        return self._link("Restate", RESTATE_JOB, RESTATE_OP, fields, words)

    def repair(self, incident: int, column: str) -> Link:
        fields = [f"incident: {incident}", f"column: {json.dumps(column)}", 'expression: ""']
        words = ["impact", column, "--incident", str(incident), "--repair", "EXPRESSION"]
        return self._link("Say how to correct the values", REPAIR_JOB, REPAIR_OP, fields, words)

    def _link(self, label: str, job: str, op: str, fields: list[str], words: list[str]) -> Link:
        config = f"ops:\n  {op}:\n    config:\n" + "".join(f"      {f}\n" for f in fields)
        place = f"/guess/{job}"
        if self.location:
            place = f"/locations/{quote(self.location, safe='')}/jobs/{job}"
        path = f"{place}/playground/setup?config={quote(config, safe='')}"
        return Link(label, path, shlex.join([self.program, *words, *self.options]))
