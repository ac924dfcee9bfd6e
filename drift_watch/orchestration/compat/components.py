"""Load components that keep state without disturbing a Dagster that is running on it."""

from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

import dagster as dg
from dagster.components.utils.project_paths import get_local_state_path
from dagster_shared.serdes.objects.models.defs_state_info import LOCAL_STATE_VERSION

STATE_FOLDER = ".local_defs_state"


def keeping_their_state() -> AbstractContextManager[object]:
    """In development, each load replaces dbt's copy of its project, with any database in that."""
    refresh = dg.StateBackedComponent.refresh_state

    async def unless_it_exists(component: dg.StateBackedComponent, project_root: Path) -> str:
        if get_local_state_path(component.defs_state_config.key, project_root).exists():
            return LOCAL_STATE_VERSION
        return await refresh(component, project_root)

    return patch.object(dg.StateBackedComponent, "refresh_state", unless_it_exists)
