"""What is stored between triages: models' answers, and which services are down."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from pydantic import BaseModel

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Store
from drift_watch.incidents.decisions.tree import Prompt

Form = TypeVar("Form", bound=BaseModel)

_ANSWERS_LAST = timedelta(days=30)  # the model behind a name may change


class _CachedReply(Record):
    key: str
    until: datetime
    reply: str = ""


_ENTRIES = Repository(tables.answers, _CachedReply, lambda e: {"until": e.until.timestamp()})


@dataclass(frozen=True)
class ModelCache:
    store: Store

    def answer(self, model: str, message: Prompt, form: type[Form]) -> Form | None:
        entry = self._get(_key(model, message))
        return form.model_validate_json(entry.reply) if entry else None

    def keep(self, model: str, message: Prompt, reply: BaseModel) -> None:
        key, until = _key(model, message), now() + _ANSWERS_LAST
        self._put(_CachedReply(key=key, until=until, reply=reply.model_dump_json()))

    def is_paused(self, model: str) -> bool:
        return self._get(f"paused {model}") is not None

    def pause(self, model: str, seconds: float) -> None:
        self._put(_CachedReply(key=f"paused {model}", until=now() + timedelta(seconds=seconds)))

    def _get(self, key: str) -> _CachedReply | None:
        with suppress(DriftWatchError), self.store.read() as tx:
            entry = _ENTRIES.get(tx, key=key)
            return entry if entry and now() < entry.until else None
        return None

    def _put(self, entry: _CachedReply) -> None:
        column = tables.answers.c
        with suppress(DriftWatchError), self.store.write() as tx:
            expired = (column.deployment == tx.deployment) & (column.until < now().timestamp())
            tx.connection.execute(tables.answers.delete().where(expired))
            _ENTRIES.put(tx, entry)


def _key(model: str, message: Prompt) -> str:
    return hashlib.sha256(f"{model}\n{message.model_dump_json()}".encode()).hexdigest()
