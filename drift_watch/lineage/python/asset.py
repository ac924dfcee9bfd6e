"""From the source of an asset's module to its logic."""

import re
from collections.abc import Sequence
from dataclasses import replace

from drift_watch.lineage.code import MAX_CHARACTERS, Python
from drift_watch.lineage.flows import (
    NOTHING,
    NotUnderstoodError,
    UnseenInputError,
    by_name,
    merged,
    used,
)
from drift_watch.lineage.logic import Flow, Index, Input, Logic, Unreadable
from drift_watch.lineage.python import values
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.data import Frame, Rows, stacked
from drift_watch.lineage.python.modules import NO_INPUT, function_at
from drift_watch.lineage.python.operations import series_in
from drift_watch.lineage.python.ops import Step
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS
from drift_watch.lineage.sql.tables import Parent

NO_RESULT = Unreadable("no return or write of data was found in its code", DECLARE_THE_COLUMNS)
IS_PYTHON = Unreadable("it is written in Python, and only SQL can be run again")
_MORE_THAN_A_QUERY = Unreadable("its Python code does more than run one SQL query")
_PLACE = re.compile(rf"{re.escape(values.PLACE)}(\d+)")


def read_python(
    code: Python, parents: Sequence[Parent], itself: Parent, only: Input | None
) -> Logic | Unreadable:
    """A frame's columns are often unknown, so one input is followed at a time: that of `only`."""
    if code.unseen_input:
        return code.unseen_input
    if len(code.text) > MAX_CHARACTERS:
        reason = f"its code is longer than {MAX_CHARACTERS:,} characters"
        return Unreadable(reason, DECLARE_THE_COLUMNS)
    try:
        return _logic(code, parents, itself, only or NO_INPUT)
    except NotUnderstoodError as error:
        reason = _PLACE.sub(lambda n: code.quote(int(n[1]), "read").place, error.unreadable.reason)
        return replace(error.unreadable, reason=reason)
    except (RecursionError, MemoryError):
        return Unreadable("its Python code is nested too deeply to analyze", DECLARE_THE_COLUMNS)


def _logic(code: Python, parents: Sequence[Parent], itself: Parent, only: Input) -> Logic:
    database = Database(code, parents, itself, only)
    step, line = Step(code, database), function_at(code, code.entry).body[-1].lineno
    given, interpreter = [*step.run(), *database.written], step.interpreter
    database.check_own_files()
    if interpreter.has_opaque_result:
        given.append(Frame({}, Rows(), rest=NOTHING))
    parts = [p.contents if isinstance(p, OpaqueTable) else p for p in values.parts_of(given)]
    others = series_in([part for part in parts if not isinstance(part, Frame)], line)
    results = [part for part in parts if isinstance(part, Frame)]
    results += [Frame({}, other.rows, rest=other.flow) for other in others]
    if not results:
        raise NotUnderstoodError(NO_RESULT.reason, DECLARE_THE_COLUMNS)
    result = stacked(results)
    outputs = by_name([result.rows.index, result.columns])
    if only.column and only.column in {name.casefold() for name in itself.columns or ()}:
        # Its table has that column, so if its code does not give it, an input's index does.
        outputs.setdefault(only.column, merged(result.rows.given.values()))
    # Whatever reads a frame can depend on the order of its rows, and on its index.
    rows = result.rows.alignment | interpreter.conditions | (result.rest or NOTHING)
    rows |= used(merged(outputs.get(name, NOTHING) for name in database.cleared_by), "load", 0)
    is_within = any(isinstance(value, list | dict) for value in given)  # its columns are not those
    if is_within or itself.name in database.tables.named:  # a later run may read any of them
        rows |= merged(outputs.values())
    known = {itself.name, *(parent.name for parent in parents)}
    for mention in merged([rows, *outputs.values()]):
        if mention.input.table not in known:
            raise UnseenInputError(
                f"it uses {mention.input.table}, which is not one of its parents",
                "Add that asset to its dependencies, or declare the columns that it uses.",
            )

    def placed(flow: Flow) -> Flow:
        own = (m for m in flow if m.input.table != itself.name)
        return frozenset(m if m.line else m._replace(line=line) for m in own)

    is_listed = result.rest is None and len(results) == 1 and not is_within
    has_known_levels = "" not in result.rows.index and all(r.rows.given for r in results)
    return Logic(
        {name: placed(flow) for name, flow in outputs.items()},
        placed(rows),
        frozenset(database.tables.named - {itself.name, *code.read_for_siblings}),
        tuple(outputs) if is_listed else None,
        span=database.span,
        calls=frozenset(database.tables.calls),
        index=Index(
            tuple(result.rows.index) if has_known_levels else None,
            tuple(sorted(result.rows.given.keys() - {"", itself.name})),
        ),
    )


def query_of(code: Python, parents: Sequence[Parent], itself: Parent) -> str | Unreadable:
    """The query whose result the asset returns or stores unchanged, if it gives nothing else."""
    database = Database(code, parents, itself, NO_INPUT, keeps_queries=True)
    step = Step(code, database)
    returned = step.run()
    given = values.parts_of([*returned, *(database.written_to_itself or database.written)])
    frames = (part.contents if isinstance(part, OpaqueTable) else part for part in given)
    queries = {frame.query if isinstance(frame, Frame) else None for frame in frames}
    is_plain = not (step.interpreter.conditions or step.interpreter.has_opaque_result)
    if len(queries) == 1 and is_plain and (query := queries.pop()):
        return query
    return _MORE_THAN_A_QUERY if database.statements else IS_PYTHON


def names_within(code: Python, parents: Sequence[Parent], itself: Parent) -> list[str]:
    """Every name by which its code could mean a column of a parent."""
    step = Step(code, Database(code, parents, itself, NO_INPUT))
    step.run()
    texts = {text.casefold() for text in step.interpreter.texts}
    quoted = {found for text in texts for found in re.findall(r'["`]([^"`\n]+)["`]', text)}
    names = {*texts, *quoted, *(word for text in texts for word in re.findall(r"\w+", text))}
    names = {name for name in names if 0 < len(name) < 256}
    pending, affixes = set(names), ("_x", "_y", "_right", *names)
    while pending:  # a join adds one to each name that both sides have, and Polars can to any
        cuts = (str.removesuffix, str.removeprefix)
        pending = {cut(name, a) for name in pending for a in affixes for cut in cuts} - names
        names |= pending
    listed = (name.casefold() for parent in parents for name in parent.columns or ())
    return sorted(filter(None, {*names, *listed, *map(str.casefold, itself.columns or ())}))
