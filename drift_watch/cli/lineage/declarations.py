"""The lines with which to declare an assumed model's uses."""

import json

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import FILL_IN, Sql
from drift_watch.lineage.logic import Unreadable


def declaration(what_if: WhatIf, model: str, why: Unreadable) -> list[str]:
    """What to do, and the lines to paste. Left as they are, they clear no column."""
    node = what_if.graph[model]
    if why.code != "unreadable" or not node.parents:
        return []
    uses = {parent: list(what_if.columns_of(parent) or [FILL_IN]) for parent in node.parents}
    written = json.dumps(uses, ensure_ascii=False)
    if node.is_of_dbt:
        where, lines = "its dbt config", ["meta:", f"  drift_watch: {{uses: {written}}}"]
    elif not node.table:
        where, lines = "its entry under `dependants`", [f"reads: {written}"]
    elif isinstance(node.code(), Sql) or node.is_external:
        where, lines = (
            "drift_watch.yaml",
            ["tables:", f"  {json.dumps(model)}:", f"    uses: {written}"],
        )
    else:
        where, lines = "its asset", [f'metadata={{"drift_watch/uses": {written}}},']
    advice = f"Add this to {where}, and keep only the columns that it reads:"
    return [advice, *(f"  {line}" for line in lines)]
