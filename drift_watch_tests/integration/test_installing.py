"""The package as a user gets it: outside the checkout, with no extras and no constraints."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.examples, pytest.mark.xdist_group("wheel")]

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
PROJECT = """
import dagster as dg
from drift_watch import with_drift_watch

@dg.asset
def orders() -> None: ...

defs = with_drift_watch(dg.Definitions([orders]), "drift_watch.yaml")
"""


def install(folder, *words):
    subprocess.run([*UV, "venv", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([*UV, "pip", "install", "--python", "venv", *words], check=True, cwd=folder)


def installed_files(folder):
    """The package, and the metadata that names its dependencies and its command."""
    [site] = folder.glob("venv/lib/*/site-packages")
    patterns = ("drift_watch/**/*", "drift_watch-*/METADATA", "drift_watch-*/entry_points.txt")
    files = (file for pattern in patterns for file in site.glob(pattern) if file.is_file())
    return {str(f.relative_to(site)): f.read_bytes() for f in files if f.suffix != ".pyc"}


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder / "dist", ROOT], check=True)
    [wheel] = folder.glob("dist/*.whl")
    install(folder, wheel)

    def run(*words):
        command = [folder / "venv/bin/drift-watch", *words]
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, check=False
        )

    run.folder = folder
    return run


def test_the_demo_runs(from_wheel):
    done = from_wheel("demo", "--json")

    assert done.returncode == 0, done.stderr
    eur, tax = json.loads(done.stdout)["incidents"]
    assert (eur["columns"], eur["published"]) == (["currency"], ["revenue_daily"])
    assert tax["conflicts"] == {"amount_cents": "unresolved"}


def test_a_git_url_installs_just_what_the_wheel_does(from_wheel, tmp_path):
    git = ["git", "--git-dir", tmp_path / "repository", "--work-tree", ROOT]
    for step in ("init -q", "add .", "commit -qm all"):  # the files as they are now
        subprocess.run([*git, *step.split()], check=True, cwd=ROOT)

    install(tmp_path, "--no-deps", f"drift-watch @ git+{(tmp_path / 'repository').as_uri()}")

    files = installed_files(tmp_path)
    assert "drift_watch/examples/shop/drift_watch.yaml" in files
    assert files == installed_files(from_wheel.folder)


@pytest.mark.parametrize("extra", ["dbt", "flights"])
def test_an_example_names_its_missing_extra(from_wheel, extra):
    done = from_wheel("demo", "--example", extra)

    assert (done.returncode, f".[{extra}]" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("extra", "setting"),
    [
        ("postgres", "store: postgresql://127.0.0.1/store"),
        ("postgres", "warehouse: {url_variable: WAREHOUSE_URL}"),
        ("models", "deciders: {strong: 'openai-chat:any'}"),
    ],
)
def test_a_setting_names_its_missing_extra(from_wheel, extra, setting, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", "postgresql://127.0.0.1/shop")
    database = "" if setting.startswith("warehouse") else "database: shop.duckdb"
    (from_wheel.folder / "drift_watch.yaml").write_text(f"watch: orders\n{database}\n{setting}\n")
    (from_wheel.folder / "definitions.py").write_text(PROJECT)

    done = from_wheel("doctor", "--json")

    assert done.returncode != 0
    assert f".[{extra}]" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
