"""Which definitions a command loads, and that `init` names the command which loads them too."""

import pytest

from drift_watch.cli.project.init import _start_command
from drift_watch.orchestration.inspection.locating import target_here

DAGSTER = '[tool.dagster]\nmodule_name = "shop.old"\n'
DG = '[tool.dg.project]\nroot_module = "shop"\n'
WORKSPACE = "load_from: [{python_module: shop.served}]"


@pytest.mark.parametrize(
    ("files", "module", "command"),
    [
        ({"pyproject.toml": DAGSTER}, "shop.old", "dagster dev"),
        ({"pyproject.toml": DAGSTER + DG}, "shop.definitions", "dg dev"),
        ({"pyproject.toml": DG, "workspace.yaml": WORKSPACE}, "shop.served", "dagster dev"),
    ],
)
def test_the_start_command_loads_the_module_that_is_wrapped(
    files, module, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    assert (target_here().place, _start_command(target_here())) == (module, command)
