"""Calls to models for one triage: cached, capped, retried, and cut off from a dead service."""

import threading
import time
from collections import Counter, defaultdict

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_attempt, wait

from drift_watch.core.state.store import Store
from drift_watch.incidents.decisions.models.cache import Form, ModelCache
from drift_watch.incidents.decisions.models.settings import DeciderSettings
from drift_watch.incidents.decisions.tree import CallError, Failure, ModelCall, Prompt

MAX_CHARACTERS = 100_000  # of the data in one message
_OUTAGES_TO_OPEN = 2  # in a row
_PAUSE_SECONDS = 60  # for which an open breaker also applies to other triages
_LONGEST_PAUSE = 3600
_BACKOFF = wait.wait_exponential(0.25) + wait.wait_random_exponential(0.125)


class ModelCaller:
    def __init__(self, settings: DeciderSettings, store: Store) -> None:
        self._settings = settings
        self._cache = ModelCache(store)
        self._lock = threading.Lock()
        self._turns: dict[tuple[str, Prompt], threading.Lock] = defaultdict(threading.Lock)
        self._calls_left = settings.max_calls
        self._outages: Counter[str] = Counter()
        self._cut_off: set[str] = set()
        self._not_before: dict[str, float] = {}  # a rate limit applies to every question

    def ask(self, model: str, message: Prompt, form: type[Form]) -> tuple[Form, ModelCall]:
        """The model's reply, from the cache if it is there, and the call. Raises CallError."""
        if len(message.data) > MAX_CHARACTERS:
            raise CallError("too_large", ModelCall(message=message.model_copy(update={"data": ""})))
        with self._lock:
            turn = self._turns[model, message]
        with turn:  # so that the same question, asked twice at once, is sent once
            if known := self._cache.answer(model, message, form):
                return known, ModelCall(message=message, cached=True)
            if self._cache.is_paused(model):
                raise CallError("breaker_open", ModelCall(message=message))
            reply, call = self._send(model, message, form)
            self._cache.keep(model, message, reply)
            return reply, call

    def _send(self, name: str, message: Prompt, form: type[Form]) -> tuple[Form, ModelCall]:
        from drift_watch.incidents.decisions.models.request import model_named, request

        call, began, failure = ModelCall(message=message), None, None
        for attempt in Retrying(
            retry=retry_if_result(lambda failed: failed.is_transient),
            stop=stop_after_attempt(self._settings.retries + 1),
            after=lambda state: self._back_off(name, state),
            retry_error_callback=lambda _: None,  # the last failure is raised below
        ):
            try:
                model = model_named(name)
            except Exception:  # noqa: BLE001 - `doctor` says which
                raise CallError("not_set_up", call) from None
            began = began or time.monotonic()
            deadline = began + self._settings.timeout_seconds
            if refusal := self._take_turn(name, deadline):
                failure = failure or Failure(refusal)
                break
            reply, usage = request(model, message, form, deadline - time.monotonic())
            call = ModelCall(
                message=message,
                requests=call.requests + 1,
                seconds=round(time.monotonic() - began, 3),
                input_tokens=call.input_tokens + usage.input_tokens,
                output_tokens=call.output_tokens + usage.output_tokens,
            )
            if not isinstance(reply, Failure):
                self._outages[name] = 0
                return reply, call
            failure = reply
            attempt.retry_state.set_result(failure)
        assert failure
        self._count_failure(name, failure)
        raise CallError(failure.code, call)

    def _take_turn(self, model: str, deadline: float) -> str | None:
        """Wait until a request may go, or say why none may."""
        while True:
            with self._lock:
                start, moment = self._not_before.get(model, 0), time.monotonic()
                if model in self._cut_off:
                    return "breaker_open"
                if not self._calls_left:
                    return "over_max_calls"
                if max(start, moment) >= deadline:
                    return "rate_limited"
                if start <= moment:
                    self._calls_left -= 1
                    return None
            time.sleep(start - moment)

    def _back_off(self, model: str, state: RetryCallState) -> None:
        """Make every question to this model wait, not only the one that failed."""
        assert state.outcome
        until = time.monotonic() + max(state.outcome.result().retry_after or 0, _BACKOFF(state))
        with self._lock:
            self._not_before[model] = max(self._not_before.get(model, 0), until)

    def _count_failure(self, model: str, failure: Failure) -> None:
        asked = failure.retry_after or 0
        with self._lock:
            self._outages[model] += failure.is_outage
            is_dead = self._outages[model] >= _OUTAGES_TO_OPEN
            is_too_long = asked > self._settings.timeout_seconds
            opens = model not in self._cut_off and (is_dead or is_too_long)
            if opens:
                self._cut_off.add(model)
        if opens:
            self._cache.pause(model, min(max(asked, _PAUSE_SECONDS), _LONGEST_PAUSE))
