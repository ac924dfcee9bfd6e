"""What is recorded of a question that was put to a model."""

from typing import NamedTuple

from drift_watch.core.records import Record


class Prompt(Record):
    """All that a model is sent."""

    instructions: str
    question: str
    data: str  # JSON


class ModelCall(Record):
    message: Prompt
    requests: int = 0
    cached: bool = False  # the same message was sent earlier
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Failure(NamedTuple):
    """Why one request to a model gave no answer."""

    code: str
    is_outage: bool = False  # other questions would fare no better
    is_transient: bool = False  # so it is worth a retry
    retry_after: float | None = None


class CallError(Exception):
    """A model gave no answer. It has only a code, as a service's error text may repeat a key."""

    def __init__(self, code: str, call: ModelCall) -> None:
        super().__init__(code)
        self.code = code
        self.call = call
