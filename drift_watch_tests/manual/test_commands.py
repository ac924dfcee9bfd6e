"""Each page's shell commands are run in order, in the folder that the demo leaves."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from drift_watch.examples.shop import feeds
from drift_watch_tests.manual.pages import blocks, pages_with

pytestmark = pytest.mark.examples

INSTALLS = re.compile("make |dg dev|pip install |git clone |cd (your-project|drift-watch)")
DAYS = {"yesterday.csv": "2026-03-12", "today.csv": "2026-03-14", "new.csv": "2026-03-15"}
FILES = {
    "stricter.yaml": "conflict: {high: 0.8, low: 0.2}",
    "meanings.yaml": "currency: An ISO 4217 code, in upper case.",
    "models/schema.yml": "models: [{name: orders, columns: [{name: currency, description: ISO}]}]",
}
APART = ("gate", "pull-requests")  # they need another example
SIGNED = "--name me --reason test"
MEND = f"""python -c "
import duckdb
from drift_watch.examples.shop import feeds
from drift_watch.orchestration.local_daemon import LocalDaemon, open_instance
from definitions import defs
sent = feeds.orders
feeds.orders = lambda day, **_: sent(day, mended=True)
with open_instance('.') as instance:
    daemon = LocalDaemon(defs, instance, 'shop')
    daemon.launch('daily', '{feeds.EUR_DAY}')
    daemon.settle()
" """
PRODUCER = """
git init -q -b main .
drift-watch contract infer orders.csv > checkout.odcs.yaml
git add checkout.odcs.yaml; git commit -qm contract
git remote add origin .; git fetch -q origin
mkdir checkout; echo 'print(open("sample.json").read())' > checkout/sample_event.py
cp sample.json event.json
"""
NEWCOMER = """
rm drift_watch.yaml
echo 'import dagster as dg; defs = dg.Definitions([dg.AssetSpec("orders_raw")])' > definitions.py
"""
# What a page takes for granted.
BEFORE = {
    "README": NEWCOMER,
    "backtests": "cp annotations.csv notes.csv",
    "contracts": PRODUCER,
    "query-logs": "python -m drift_watch.examples.legacy legacy; cd legacy",
    "restatement": f"drift-watch review 1 defect {SIGNED}; {MEND}",
    "models": "export {SYSTEM_ONE,OPENAI}_BASE_URL=http://127.0.0.1 {SYSTEM_ONE,OPENAI}_API_KEY=k",
}


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-exc", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "200", "DAGSTER_HOME": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def exiting(code, command):
    return f"code=0; {command} || code=$?; test $code = {code}"


def commands_of(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        command, _, comment = line.partition("# ")
        if command.strip() and not INSTALLS.match(command):
            yield exiting(1, command) if comment.startswith("exits 1:") else command


def with_files(shop):
    queries = {
        "orders.csv": "from orders_raw where created_at >= '2026-01-01'",
        "orders.parquet": "from orders_raw",
        "sample.json": "from orders_raw where created_at >= '2026-03-01' limit 1",
        "history.csv": "select created_at::date as day, count(*) as value"
        " from orders_raw group by 1 order by 1",
    } | {file: f"from orders_raw where created_at::date = '{day}'" for file, day in DAYS.items()}
    with duckdb.connect(shop / "warehouse.duckdb", read_only=True) as db:
        for file, query in queries.items():
            db.execute(f"copy ({query}) to '{shop / file}'")
    for file, text in FILES.items():
        (shop / file).write_text(text)
    return shop


@pytest.fixture(scope="module")
def shop(shop_demo, tmp_path_factory):
    return with_files(shutil.copytree(shop_demo.folder, tmp_path_factory.mktemp("copy") / "shop"))


@pytest.mark.parametrize("page", [page for page in pages_with("sh") if page not in APART])
def test_the_commands_of_a_page_run(page, shop, tmp_path):
    folder = shutil.copytree(shop, tmp_path / "shop")
    assert shell("\n".join([BEFORE.get(page, ""), *commands_of(page)]), folder)


def test_each_way_out_of_the_quarantine_runs(gate_demo, tmp_path):
    for number, command in enumerate(commands_of("gate")):
        folder = shutil.copytree(gate_demo.folder, tmp_path / str(number))
        is_still_held = " retry " in command
        assert "orders_raw" in shell(exiting(int(is_still_held), command), folder)


def test_the_session_that_is_shown_is_what_is_printed(shop):
    [session] = blocks("exposure", "console")
    command, _, printed = session.removeprefix("$ ").partition("\n")
    assert shell(command, shop).split() == printed.split()
