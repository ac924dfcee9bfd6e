import os

import pytest

from drift_watch_tests.small_shop import SmallShop

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DRIFT_WATCH_")]:
            patch.delenv(name)
        yield


@pytest.fixture
def shop(tmp_path):
    with SmallShop(tmp_path) as project:
        yield project
