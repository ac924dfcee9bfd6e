"""The page's commands and its workflow, on a branch of the dbt example."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from drift_watch_tests.manual.pages import blocks
from drift_watch_tests.manual.test_commands import commands_of, exiting, shell

pytestmark = pytest.mark.examples

BRANCH = """
git init -q -b main .
git add models dbt_project.yml profiles.yml
git commit -qm "The models"
git remote add origin .; git fetch -q origin
git checkout -qb vat
echo "select * replace (amount_usd * 1.05 as amount_usd) from {{ ref('orders_curated') }}" \\
  > models/with_vat.sql
sed -i.old 's/orders_curated/with_vat/' models/revenue_daily.sql; rm models/*.old
mkdir bin; printf '#!/bin/sh\\ncp "$5" posted.md\\n' > bin/gh; chmod +x bin/gh
"""


def test_the_commands_and_the_workflow_run(dbt_demo, tmp_path, monkeypatch):
    folder = shutil.copytree(dbt_demo.folder, tmp_path / "dbt")
    shell(BRANCH, folder)
    [workflow] = map(yaml.safe_load, blocks("pull-requests", "yml"))
    steps = [step["run"] for step in workflow["jobs"]["diff"]["steps"] if "run" in step]
    monkeypatch.setenv("BASE", "origin/main")
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")

    printed = shell("\n".join(commands_of("pull-requests")), folder)
    built = shell("\n".join(step for step in steps if "pip install" not in step), folder)

    assert "Ana has accepted this as change 1" in printed
    assert "**revenue_daily** (team:finance): revenue from" in Path(folder, "posted.md").read_text()
    assert "model main.with_vat" in built
    assert "revenue_monthly" not in built
    stale = "drift-watch diff --manifest target/manifest.json --base main 2>&1"
    assert "Run `dbt compile`" in shell(f"rm models/channel_mix.sql; {exiting(2, stale)}", folder)
