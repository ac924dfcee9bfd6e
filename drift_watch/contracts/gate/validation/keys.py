"""A frame's unique keys as hashes, to compare with those of a frame in another process."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from drift_watch.contracts.model import Rule, Schema, Violation
from drift_watch.core.wording import plural
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column

_HASH = np.dtype("<u8")
_Hashes = Mapping[str, str]  # of a partition's keys, by rule


def unique_rules(schema: Schema) -> dict[str, Rule]:
    """The rules that allow no repeat, by a name for their columns."""
    rules = (rule for rule in schema.rules if rule.kind == "unique" and rule.is_absolute)
    return {repr(rule.columns): rule for rule in rules}


def key_hashes(frame: Relation, rules: Mapping[str, Rule]) -> dict[str, str]:
    """For each rule whose columns it has, a hash for each row whose key has no null."""
    by_name, found = frame.by_name, {}
    for name, rule in rules.items():
        columns = [by_name[c.casefold()] for c in rule.columns if c.casefold() in by_name]
        if len(columns) == len(rule.columns):
            key = " || chr(31) || ".join(map(_as_text, columns))
            hashed = f"select md5_number_lower({key}) as h from {frame.sql}"
            hashes = frame.adapter.connection.sql(f"from ({hashed}) where h is not null")
            found[name] = b64encode(hashes.fetchnumpy()["h"].astype(_HASH).tobytes()).decode()
    return found


def clashes(
    own: _Hashes, others: Iterable[tuple[str, _Hashes]], rules: Mapping[str, Rule]
) -> Iterator[Violation]:
    """Yield a violation for each key whose hashes also occur in one of the other partitions."""
    for partition, theirs in others:
        for name in sorted(own.keys() & theirs.keys()):
            hashes, taken = (np.frombuffer(b64decode(side[name]), _HASH) for side in (own, theirs))
            if rows := int(np.isin(hashes, taken).sum()):
                clash = f"{plural(rows, 'key is', 'keys are')} also in partition {partition}"
                message = f"{clash}, whose batch reached the gate first."
                yield rules[name].violation(rows, message)


def _as_text(column: Column) -> str:
    """The same for equal values, though one frame has them as 1 and another as 1.0."""
    if column.kind == "time":
        return f"cast(cast({column.sql} as timestamp) as varchar)"
    text = f"cast({column.sql} as varchar)"
    if column.kind != "number" or column.is_integer:
        return text
    integer = f"try_cast({column.sql} as hugeint)"
    fraction = f"cast(cast({column.sql} as double) as varchar)"
    return f"case when {integer} = {column.sql} then cast({integer} as varchar) else {fraction} end"
