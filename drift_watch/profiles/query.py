"""The SQL of a profile. However many periods there are, they are read together.

One pass over the rows gives totals (counts, extremes, moments) and a sample. The sample is chosen
by a hash of each row, which makes it the same whatever their order and keeps duplicates together.
A small period is its own sample. For large periods, the columns that have few values are then
counted exactly. All else is worked out from how often each value occurs.
"""

from collections.abc import Sequence

from drift_watch.profiles.columns import Column
from drift_watch.profiles.grouping import Grouping
from drift_watch.profiles.profile import MAX_SHAPES, MAX_VALUE_LENGTH, MAX_VALUES, QUANTILES

SAMPLE_ROWS = 10_000  # the most; a sample is at least half of this
FEW_VALUES = 2_000

TOTALS, SAMPLE, COUNTS = "drift_watch_totals", "drift_watch_sample", "drift_watch_counts"
_MOST_CELLS_IN_A_LIST = 2_000_000
_LARGEST = "1e150"  # squares of anything larger overflow


class ProfileQueries:
    def __init__(self, relation: str, columns: Sequence[Column], grouping: Grouping) -> None:
        self._columns = columns
        # Under names of our own, no column of the user's can clash with anything.
        renamed = ", ".join(f"{_plain(column)} as c{n}" for n, column in enumerate(columns))
        self._rows = (
            f"(select {grouping.number} as g, {renamed} from {relation} where {grouping.where})"
        )
        self._names = ", ".join(f"c{n}" for n in range(len(columns)))

    def sizes(self) -> str:
        return f"select g, count(*) as n from {self._rows} group by g"

    def totals_and_sample(self, strides: dict[int, int], sampled_rows: int) -> list[str]:
        """Statements to fill both tables. Of a group in `strides`, one row in so many is taken."""
        structs = (f"{_struct(_totals(c, f'c{n}'))} as c{n}" for n, c in enumerate(self._columns))
        totals = f"create or replace temp table {TOTALS} as select g, count(*) as n, "
        totals += ", ".join(structs)
        sample = f"create or replace temp table {SAMPLE} as"
        hashed = f"(select *, hash({self._names}) as h from {self._rows})"
        if not strides:
            return [f"{sample} from {hashed}", f"{totals} from {SAMPLE} group by g"]
        by_stride: dict[int, list[int]] = {}
        for group, stride in strides.items():
            by_stride.setdefault(stride, []).append(group)
        cases = " ".join(f"when g in {_list(gs)} then {s - 1}" for s, gs in by_stride.items())
        is_chosen = f"(h & (case {cases} else 0 end)::ubigint) = 0"
        if sampled_rows * len(self._columns) > _MOST_CELLS_IN_A_LIST:
            return [
                f"{sample} from {hashed} where {is_chosen}",
                f"{totals} from {self._rows} group by g",
            ]
        # Gathering the sample as an aggregate saves decoding the table twice, but cannot spill.
        gathered = f"list(struct_pack(h, {self._names})) filter ({is_chosen}) as gathered"
        return [
            f"{totals}, {gathered} from {hashed} group by g",
            f"{sample} select g, unnest(gathered, max_depth := 2) from {TOTALS}",
        ]

    def totals(self) -> str:
        """A row for each group, with a struct for each column."""
        return f"select g, n, {self._names} from {TOTALS}"

    def finite_totals(self, positions: Sequence[int]) -> str:
        """The same without NaN and infinities, for the few columns that turn out to have them."""
        structs = []
        for n in positions:
            column, finite = self._columns[n], f"case when isfinite(c{n}) then c{n} end"
            fields = {"min": f"min({finite})", "max": f"max({finite})"}
            if column.is_float:
                fields = _moments(column, finite)
                fields |= {"nans": f"count_if(isnan(c{n}))", "infinities": f"count_if(isinf(c{n}))"}
            structs.append(f"{_struct(fields)} as c{n}")
        return f"select g, {', '.join(structs)} from {self._rows} group by g"

    def duplicates(self) -> str:
        return f"select g, count(*) as n, count(distinct h) as different from {SAMPLE} group by g"

    def exact_duplicates(self, groups: Sequence[int]) -> str:
        counts = f"count(*) as n, count(distinct hash({self._names})) as different"
        return f"select g, {counts} from {self._rows} where g in {_list(groups)} group by g"

    def exact_counts(self, groups_by_column: dict[int, list[int]]) -> str:
        names = ", ".join(f"c{n}" for n in groups_by_column)
        sets = ", ".join(f"(g, c{n})" for n in groups_by_column)
        # Where a column has many values it is masked, so that they are not all counted.
        every = sorted({g for groups in groups_by_column.values() for g in groups})
        masked = ", ".join(
            f"c{n}"
            if len(groups) == len(every)
            else f"case when g in {_list(groups)} then c{n} end as c{n}"
            for n, groups in groups_by_column.items()
        )
        rows = f"(select g, {masked} from {self._rows} where g in {_list(every)})"
        counts = f"select g, {names}, count(*) as n from {rows} group by grouping sets ({sets})"
        return f"create or replace temp table {COUNTS} as {counts}"

    def frequencies(self, position: int, exact_groups: Sequence[int]) -> str:
        """A row for each group: its number, and a struct of all that its values' counts give."""
        column, name = self._columns[position], f"c{position}"
        counted = f"select g, {name} as v, count(*) as n from {SAMPLE} where {name} is not null"
        if exact_groups:
            exact = f"g in {_list(exact_groups)}"
            counted += f" and not {exact} group by all union all select g, {name}, n from {COUNTS}"
            counted += f" where {name} is not null and {exact}"
        else:
            counted += " group by all"
        parts = {"basics": _basics(column)}
        parts |= {field: _tally(field, *tally) for field, tally in _tallies(column).items()}
        if column.kind == "number":
            parts["quantiles"] = _quantiles()
        joined = " left join ".join(
            f"({sql}) as {name}_part{' using (g)' if n else ''}"
            for n, (name, sql) in enumerate(parts.items())
        )
        return f"with counted as materialized ({counted}) select * from {joined}"


def _plain(column: Column) -> str:
    """In a type that every later step can handle alike."""
    if column.type == "FLOAT":  # through text, so that 0.1 does not become 0.10000000149
        return f"{column.sql}::text::double"
    if column.kind == "time" and column.type != "DATE":
        return f"{column.sql}::timestamp"
    is_plain = column.kind in ("number", "time", "boolean") or column.type == "VARCHAR"
    return column.sql if is_plain else f"{column.sql}::text"


def _totals(column: Column, name: str) -> dict[str, str]:
    fields = {"present": f"count({name})", "distinct": f"approx_count_distinct({name})"}
    if column.kind == "time":
        fields |= {"min": f"min({name})", "max": f"max({name})"}
        fields["mean_epoch"] = f"favg(epoch_ms({name})::double)"
    if column.kind == "number":
        fields |= _moments(column, name)
    return fields


def _moments(column: Column, value: str) -> dict[str, str]:
    """DuckDB's own standard deviation takes twice as long as all of these."""
    is_exact = not column.is_float and "HUGEINT" not in column.type
    return {
        "min": f"min({value})",
        "max": f"max({value})",
        "mean": f"avg({value})" if is_exact else f"favg({value}::double)",
        "mean_square": f"favg({value}::double * {value}::double)",
    }


def _basics(column: Column) -> str:
    fields = "count(*) as distinct_values, sum(n) as counted"
    if column.kind == "text":
        fields += ", sum(n * length(v)) / sum(n) as mean_length"
    if column.kind == "number":
        sized = "filter (v <> 0 and isfinite(v::double))"
        logarithm = "ln(greatest(abs(v::double), 1e-300))"
        fields += f", exp(fsum(n * {logarithm}) {sized} / sum(n) {sized}) as geometric_mean"
        # About each group's own least value, so that large numbers close together lose no digits.
        tame = f"filter (abs(v::double) < {_LARGEST})"
        fields += f", fsum(n * above) {tame} / sum(n) {tame} as mean_above"
        fields += f", fsum(n * above * above) {tame} / sum(n) {tame} as mean_square_above"
        above = f"v::double - min(v::double) {tame} over (partition by g) as above"
        return f"select g, {fields} from (select *, {above} from counted) group by g"
    return f"select g, {fields} from counted group by g"


def _tallies(column: Column) -> dict[str, tuple[str, int]]:
    """For each tally in a column's profile: the SQL that labels a value, and how many to keep."""
    if column.kind == "text":
        cut = f"left(v, {MAX_VALUE_LENGTH - 1}) || '…'"
        value = f"case when length(v) > {MAX_VALUE_LENGTH} then {cut} else v end"
        return {"values": (value, MAX_VALUES), "shapes": (_TEXT_SHAPE, MAX_SHAPES)}
    if column.kind == "number":
        value = (
            "v::text" if column.is_integer else r"regexp_replace((v::double + 0)::text, '\.0$', '')"
        )
        shapes = {} if column.is_integer else {"shapes": (_FRACTION_SHAPE, MAX_SHAPES)}
        return {"values": (value, MAX_VALUES), "magnitudes": (_MAGNITUDE, 64), **shapes}
    if column.kind == "time" and column.type != "DATE":
        return {"hours": ("hour(v)::text", 24)}
    return {"values": ("v::text", 2)} if column.kind == "boolean" else {}


def _runs_of(text: str, *classes: tuple[str, str]) -> str:
    for pattern, symbol in classes:
        text = f"regexp_replace({text}, '{pattern}+', '{symbol}', 'g')"
    return text


# A run of capitals is "A", of other letters "a", of digits "9". Long text shows only its ends.
_ENDS = "case when length(v) > 80 then left(v, 70) || right(v, 10) else v end"
_CLASSES = _runs_of(
    _ENDS, (r"\p{Lu}", "A"), (r"[\p{Ll}\p{Lo}\p{Lm}\p{Lt}\p{M}]", "a"), (r"\p{N}", "9")
)
_TEXT_SHAPE = rf"regexp_replace({_CLASSES}, '(?s)^(.{{4}}).{{2,}}(.)$', '\1…\2')"

_FRACTION_SHAPE = (
    "case when not isfinite(v::double) then null "
    + " ".join(
        f"when abs(v::double - round(v::double, {places})) <= 1e-12 * abs(v::double) then '{shape}'"
        for places, shape in ((2, "9.99"), (4, "9.9999"))
    )
    + " else '9.9999…' end"
)
_POWER = "floor(log10(abs(v::double)) + 1e-12)"
_LEAD = f"abs(v::double) / pow(10, {_POWER}) + 1e-9"
_MAGNITUDE = (
    "case when v = 0 then '0' when isfinite(v::double) then (case when v < 0 then '-' else '' end)"
    f" || (case when {_LEAD} < 2 then '1e' when {_LEAD} < 5 then '2e' else '5e' end)"
    f" || {_POWER}::int end"
)


def _tally(field: str, label: str, most: int) -> str:
    summed = f"select g, {label} as label, sum(n)::bigint as n from counted group by all"
    top = f"min({{'rank': -n, 'label': label}}, {most})"
    kept = f"select g, {top} as top from ({summed}) where label is not null group by g"
    labels, counts = "[each.label for each in top]", "[-each.rank for each in top]"
    return f"select g, {labels} as {field}_labels, {counts} as {field}_counts from ({kept})"


def _quantiles() -> str:
    share = "sum(n) over (partition by g order by v) / sum(n) over (partition by g)"
    ranked = f"select g, v::double as v, {share} as share from counted where isfinite(v::double)"
    picks = ", ".join(f"min(v) filter (share >= {q})" for q in QUANTILES)
    return f"select g, [{picks}] as quantiles from ({ranked}) group by g"


def _struct(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"'{field}': {sql}" for field, sql in fields.items()) + "}"


def _list(numbers: Sequence[int]) -> str:
    return f"({', '.join(map(str, numbers))})"
