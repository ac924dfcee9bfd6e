"""One request to a model. Only this module uses pydantic-ai."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from pydantic_ai import Agent, exceptions
from pydantic_ai.models import Model, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RunUsage

from drift_watch.incidents.decisions.models.cache import Form
from drift_watch.incidents.decisions.tree import Failure, Prompt

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")


def model_named(name: str) -> Model:
    """Set up a model, sending nothing. Raises if its key, address or package is missing."""
    return infer_model(name)


def request(
    model: Model, message: Prompt, form: type[Form], seconds: float
) -> tuple[Form | Failure, RunUsage]:
    """Send one request. Returns the reply or why there is none, and the tokens used."""
    usage = RunUsage()

    async def run() -> Form:
        agent = Agent(model, output_type=form, instructions=message.instructions, retries=0)
        settings = ModelSettings(timeout=seconds)
        if "max_retries" not in model.unsupported_settings:
            settings["max_retries"] = 0  # the caller retries, and counts it
        async with asyncio.timeout(seconds), agent:
            return (await agent.run(message.data, model_settings=settings, usage=usage)).output

    try:
        with ThreadPoolExecutor(1) as thread:  # this one may have an event loop of its own
            return thread.submit(asyncio.run, run()).result(), usage
    except Exception as error:  # noqa: BLE001 - each provider's client has errors of its own
        return _failure(error), usage


def _failure(error: Exception) -> Failure:
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        is_transient = status in (408, 429) or status >= 500
        is_outage = is_transient or status in (401, 402, 403, 404)
        return Failure(f"http_{status}", is_outage, is_transient, error.retry_after)
    if isinstance(error, TimeoutError | exceptions.ModelTimeoutError):
        return Failure("timed_out", is_outage=True)
    if isinstance(error, exceptions.ModelConnectionError):
        return Failure("unreachable", is_outage=True, is_transient=True)
    if isinstance(error, exceptions.ContentFilterError):
        return Failure("refused")
    return Failure("unsupported" if isinstance(error, exceptions.UserError) else "malformed")
