"""Find the rules that hold between the columns of a row, and count the rows that break them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations

import numpy as np

from drift_watch.warehouse.privacy.names import words_of
from drift_watch.warehouse.profiling.profile import Formula, Rule
from drift_watch.warehouse.profiling.sampled.sample import Floats, Sample

MOST_RULES = 24
_MOST_NUMBERS, _MOST_TIMES = 30, 6
_FEWEST_ROWS = 8  # in which a formula could have failed, and did not
_PROBES = 6
_DAY = 86_400
_TERMS: dict[Formula, int] = {"a + b": 2, "a * b": 2, "a + b + c": 3, "a + b - c": 3}
_ENDS = {
    "start": "end",
    "begin": "end",
    "first": "last",
    "from": "to",
    "min": "max",
    "low": "high",
    "lower": "upper",
}


def checked(sample: Sample, known: Iterable[Rule], *, looks_for_more: bool) -> tuple[Rule, ...]:
    """The `known` rules and any new ones, each with how the sample keeps to it."""
    figures = sample.figures
    with np.errstate(all="ignore"):
        rules = {
            rule.identity: _counted(sample, rule)
            for rule in known
            if set(rule.columns) <= figures.keys()
        }
        for rule in _candidates(sample) if looks_for_more else ():
            if rule.identity not in rules and (rule := _counted(sample, rule)).holds:
                rules[rule.identity] = rule
    return tuple(rules.values())[:MOST_RULES]


def _candidates(sample: Sample) -> Iterator[Rule]:
    for find in (_formulas, _orders, _dates, _copies):
        yield from find(sample)


def _counted(sample: Sample, rule: Rule) -> Rule:
    result, *terms = (sample.figures[name] for name in rule.columns)
    has_all = ~np.isnan(result + sum(terms))
    is_kept = _agree(rule.formula, result, terms)
    rows, broken = (int(sample.weights[flags].sum()) for flags in (has_all, has_all & ~is_kept))
    return rule.model_copy(update={"rows": rows, "broken": broken})


def _agree(formula: Formula, result: Floats, terms: Sequence[Floats]) -> np.ndarray:
    if formula == "at least a":
        return result >= terms[0]
    if formula == "a":
        return np.asarray(result == terms[0])
    if formula == "date of a":
        return np.asarray(result == terms[0] // _DAY * _DAY)
    made = terms[0] * terms[1] if formula == "a * b" else terms[0] + terms[1]
    if len(terms) == 3:
        made = made - terms[2] if formula == "a + b - c" else made + terms[2]
    # Money is rounded to cents, and a 32-bit float has seven digits.
    size = np.abs(result)
    return np.asarray(np.abs(made - result) <= np.minimum(0.011, 0.02 * size) + 2e-7 * size)


def _formulas(sample: Sample) -> Iterator[Rule]:
    """Every formula is tried on a few rows, and only those that fit are tried on the rest."""
    # A total usually comes after its parts, so the last column is tried as the result first.
    varied = [
        name
        for name, x in sample.numbers.items()
        if np.nanmax(x, initial=-np.inf) > np.nanmin(x, initial=np.inf)
    ]
    names = varied[:_MOST_NUMBERS]
    if len(names) < 3:
        return
    table = np.array([sample.numbers[name] for name in names])
    fullest = np.argsort(-(np.abs(table) > 1).sum(axis=0), kind="stable")
    probes = table[:, fullest[:_PROBES]]
    for formula, count in _TERMS.items():
        sets = _term_sets(len(names), count, is_last_apart=formula == "a + b - c")
        for result in reversed(range(len(names))):
            fits = _agree(formula, probes[result], probes[sets.T]).sum(axis=1) > _PROBES / 2
            for terms in sets[fits & (sets != result).all(axis=1)][:MOST_RULES]:
                if _is_shown(formula, table[result], table[terms]):
                    yield Rule(formula=formula, columns=tuple(names[n] for n in (result, *terms)))


@cache
def _term_sets(columns: int, count: int, *, is_last_apart: bool) -> np.ndarray:
    if not is_last_apart:
        return np.array([*combinations(range(columns), count)])
    pairs = combinations(range(columns), 2)
    return np.array([(*pair, n) for pair in pairs for n in range(columns) if n not in pair])


def _is_shown(formula: Formula, result: Floats, terms: Floats) -> bool:
    """Whether it holds where it need not. Adding 0, for one, shows nothing."""
    is_telling = (np.abs(terms) > 0).all(axis=0) & (terms != result).all(axis=0)
    is_telling &= np.abs(result) > 0
    is_kept = _agree(formula, result, list(terms)) & is_telling
    return len(set(result[is_kept])) >= _FEWEST_ROWS and is_kept.sum() >= 0.9 * is_telling.sum()


def _orders(sample: Sample) -> Iterator[Rule]:
    """Any two times, and two numbers that are named as the ends of a range."""
    figures, numbers = sample.figures, sample.numbers
    # A column with one time in the whole period is the period's own date, or the build's.
    times = [n for n, x in figures.items() if n not in numbers and len(set(x[x == x])) > 1]  # noqa: PLR0124
    by_words = {tuple(words_of(name)): name for name in numbers}
    ranges = (
        (name, by_words.get(tuple(_ENDS.get(word, word) for word in words), name))
        for words, name in by_words.items()
    )
    for low, high in (*permutations(times[:_MOST_TIMES], 2), *ranges):
        if (figures[low] < figures[high]).sum() >= _FEWEST_ROWS:
            yield Rule(formula="at least a", columns=(high, low))


def _dates(sample: Sample) -> Iterator[Rule]:
    """Each column of dates, with each time that it may be the date of."""
    times = {name: x for name, x in sample.figures.items() if name not in sample.numbers}
    of_day = {name: (x % _DAY > 0).sum() for name, x in list(times.items())[:_MOST_TIMES]}
    for date, time in permutations(of_day, 2):
        if not of_day[date] and of_day[time] >= _FEWEST_ROWS:
            yield Rule(formula="date of a", columns=(date, time))


def _copies(sample: Sample) -> Iterator[Rule]:
    """Two columns that are equal in most rows, such as a gross and a net amount."""
    for (a, one), (b, other) in combinations(list(sample.figures.items())[:_MOST_NUMBERS], 2):
        is_equal = one == other
        if 2 * is_equal.sum() > len(one) and len(set(one[is_equal])) >= _FEWEST_ROWS:
            yield Rule(formula="a", columns=(b, a))
