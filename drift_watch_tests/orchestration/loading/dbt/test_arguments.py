"""An option that chooses dbt's target is found before any run, wherever the code keeps it."""

import importlib
import sys

import pytest

from drift_watch.orchestration.loading.dbt.arguments import options_in_code

HELPERS = """
ARGUMENTS = ["--target", "prod"]
UNUSED = ["--target", "unused"]
def arguments(): return ["build", "--profile", "live"]
def with_more(more): return ["build", *more]
def run(dbt, arguments): return dbt.cli(arguments)
def with_vars(day): return ["build", "--vars", str(day)]
"""
MODULE = """
import functools, os, shlex, dagster as dg, dbt_helpers
TARGET = "prod"
BY_STAGE = {"live": ("-t", "prod"), "test": ()}
class Choice(dg.Config):
    more: list[str] = ["--target=prod"]
class Runner:
    def __init__(self): self.flags = "--profiles-dir /etc/dbt"
    def words(self): return self.flags.split()
RUNNER = Runner()
def decorated(function):
    def outer(): return function()
    return outer
@decorated
def hidden(): return ["--target", "prod"]
PARTIAL = functools.partial(print, ["--target", "prod"])
def models(dbt, context, stage):
    "Never pass --target docs."
    BODY
"""
PROD, ANY = {("--target", "prod")}, {("--target", "…")}
MORE = {("unseen", "…")}
CASES = {
    'dbt.cli(["build", "--full-refresh", "--target-path", "out"])': set(),
    'os.system("ls -t x"); dbt.cli(["run", "--vars", f"{stage}-tmp", "-s", stage + "-tmp"])': set(),
    'dbt.cli(["build", "--target", "prod"])': PROD,
    'dbt.cli(["build", "--target", TARGET])': PROD,
    'dbt.cli(["build", f"--target={TARGET}"])': PROD,
    'dbt.cli(f"build -t {TARGET}".split())': PROD,
    'dbt.cli(["build", *BY_STAGE[stage]])': PROD,
    'dbt.cli(["build", *dbt_helpers.ARGUMENTS])': PROD,
    "from dbt_helpers import ARGUMENTS; dbt.cli(ARGUMENTS)": PROD | MORE,
    'dbt.cli(shlex.split(os.environ["OUR_DBT_ARGUMENTS"]))': PROD,
    "dbt.cli(Choice().more)": PROD | MORE,
    "dbt.cli(hidden())": PROD,
    "PARTIAL()": PROD,
    'DbtCliResource(".", target=TARGET).cli(["build"])': PROD,
    "dbt.cli(dbt_helpers.arguments())": {("--profile", "live")},
    "dbt.cli(RUNNER.words())": {("--profiles-dir", "/etc/dbt")} | MORE,
    'dbt.cli(["build", "--target", os.getenv("STAGE", "dev")])': ANY,
    'TARGET = stage; dbt.cli(["build", "--target", TARGET])': ANY,
    'words = ["build"]; words.append("--target"); words.append(stage)': ANY,
    'dbt.cli(["build", "--target=" + stage])': ANY,
    'dbt.cli(["build", "--target={}".format(stage)])': ANY,
    # Run config, a file or a caller may bring any option.
    'dbt.cli(["build", "--full-refresh", *context.op_config["more"]])': MORE,
    "dbt.cli(args=shlex.split(stage.command))": MORE,
    'words = ["build"]; words += open("more.txt").read().split(); dbt.cli(words)': MORE,
    'words = ["build"]; words.extend(context.run.tags["more"].split()); dbt.cli(words)': MORE,
    "dbt.cli(dbt_helpers.with_more(stage))": MORE,
    'dbt.cli(["build", "-s", *stage.models, f"--vars={stage}", *dbt.get_defer_args()])': set(),
    'words = ["build"] if stage else ["run", "-s"] + stage; dbt.cli(words)': set(),
    'words = ["build"]; words.append("--vars"); words.append(str(stage)); dbt.cli(words)': set(),
    "dbt.cli(dbt_helpers.with_vars(stage))": set(),
    'dbt_helpers.run(dbt, ["seed"]); dbt_helpers.run(dbt, arguments=stage.more)': MORE,
    "def run(words): dbt.cli(words)\n    run(stage.more)": MORE,
    'words = ["build"]; words, _ = stage.pair; dbt.cli(words)': MORE,
    'dbt.cli(["build"] + ["--vars"] + [stage.vars, *stage.more])': MORE,
    'DbtCliResource(".", global_config_flags=stage.flags).cli(["build"])': MORE,
    'dbt_helpers.run(dbt, dbt_helpers.with_more(["--full-refresh"] * stage.is_full))': set(),
    'def run(command): dbt.cli([command])\n    run("build")': set(),
    'for command in ("seed", "run"): dbt.cli([command])': set(),
    'words = ["build", "--select"]; words += stage.models; dbt.cli(words)': set(),
    'dbt.cli(["build", f"--vars={{day: {stage}}}", "-s", f"tag:{stage}", f"x_{stage}"])': set(),
    'dbt.cli(["run-operation", stage.macro])': set(),
}


@pytest.fixture(autouse=True)
def _helpers(tmp_path, monkeypatch):
    (tmp_path / "dbt_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OUR_DBT_ARGUMENTS", "build --target prod")
    yield
    for name in ("dbt_helpers", "dbt_models"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("body", "options"), CASES.items())
def test_an_option_is_found(tmp_path, body, options):
    (tmp_path / "dbt_models.py").write_text(MODULE.replace("BODY", body))
    importlib.invalidate_caches()
    assert options_in_code(importlib.import_module("dbt_models").models, []) == options


def test_an_option_is_found_in_a_function_with_no_source():
    models = eval('lambda dbt: dbt.cli(["build", "--target", "prod"])')
    assert options_in_code(models, []) == PROD
