"""Steps of checks or of assets that leave the user's IO managers alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import dagster as dg

from drift_watch.orchestration.compat.definitions import checks_from_op
from drift_watch.orchestration.compat.instance import skip_outputs
from drift_watch.orchestration.reading.liveness import showing_life

STORE_WAIT_SECONDS = 5.0  # the longest that a user's run waits for our store
_IO_KEY = "drift_watch_io"
_LAST = {"dagster/priority": "-1"}  # so that no step of the user's waits for a free process


class _NoStorage(dg.IOManager):
    """Checks have no values. Dagster refuses its in-memory IO manager in a multiprocess run."""

    def handle_output(self, context: dg.OutputContext, obj: object) -> None: ...

    def load_input(self, context: dg.InputContext) -> None: ...


@dg.io_manager  # type: ignore[arg-type]
def _no_storage(context: dg.InitResourceContext) -> Iterator[dg.IOManager]:
    """In a run in one process, it lives from before the first step until after the last."""
    with showing_life(context.instance, context.run):
        yield _NoStorage()


def check_step(
    name: str,
    descriptions: Mapping[dg.AssetCheckKey, str],
    body: Callable[[dg.OpExecutionContext], Iterator[dg.AssetCheckResult]],
    after: Iterable[dg.AssetKey] = (),
) -> dg.AssetChecksDefinition:
    """Return a step that runs `body` for these checks, once the assets in `after` are built.

    It is built from an op, as `multi_asset_check` would start the user's default IO manager.
    """
    specs = {
        f"badge_{n}": dg.AssetCheckSpec(key.name, asset=key.asset_key, description=description)
        for n, (key, description) in enumerate(descriptions.items())
    }
    inputs = {f"asset_{n}": key for n, key in enumerate(after)}
    as_op = dg.op(
        name=name,
        tags={} if inputs else _LAST,
        ins=dict.fromkeys(inputs, dg.In(dg.Nothing, input_manager_key=_IO_KEY)),
        out=dict.fromkeys(specs, dg.Out(dg.Nothing, is_required=False, io_manager_key=_IO_KEY)),
    )
    return checks_from_op(
        as_op(body),
        keys_by_input_name=inputs,
        check_specs_by_output_name=specs,
        resource_defs={_IO_KEY: _no_storage},
        can_subset=True,
    )


def asset_step(
    name: str, specs: Sequence[dg.AssetSpec], body: Callable[[dg.OpExecutionContext], None]
) -> dg.AssetsDefinition:
    """Return one step for any of these assets. `body` logs their materializations itself.

    It waits for no parent, and so cannot be what keeps a user's run going.
    """
    keys = {f"asset_{n}": spec.key for n, spec in enumerate(specs)}
    out = dict.fromkeys(keys, dg.Out(dg.Nothing, is_required=False, io_manager_key=_IO_KEY))

    @dg.op(name=name, description=body.__doc__, out=out, tags=_LAST)
    def step(context: dg.OpExecutionContext) -> Iterator[dg.Output[None]]:
        body(context)
        skip_outputs(context)
        yield from ()

    return dg.AssetsDefinition(
        node_def=step,
        keys_by_input_name={},
        keys_by_output_name=keys,
        specs=[spec.replace_attributes(skippable=True) for spec in specs],
        resource_defs={_IO_KEY: _no_storage},
        # Without it, the command line refuses a range of partitions of all assets.
        backfill_policy=dg.BackfillPolicy.single_run(),
        can_subset=True,
    )
