"""Patterns on which regex engines differ, with the verdicts of ECMA-262."""

import random

# Each with a text that matches, and one that does not.
CASES = [
    (r"\bORD\b", "an ORD-1", "ORDER"),
    (r"\bORD\B", "éORDx", "ORDé"),
    (r"^\d+$", "12", "\u0661"),
    (r"^a$", "a", "a\n"),
    (r"^\w+$", "a_1", "é"),
    (r"^a\sb$", "a\u00a0b", "a\u0085b"),
    (r"^a.b$", "a😀b", "a\rb"),
    (r"^[^]$", "\n", "ab"),
    (r"^[\w-.]+$", "a-b.c", "a,b"),
    (r"^[\]\\^-]+$", "]\\^-", "["),
    (r"^[a&&b]$", "&", "c"),
    (r"^a{,2}$", "a{,2}", "aa"),
    (r"^(?!0)(?<n>\d)+?$", "10", "01"),
    (r"(?<=a)b", "ab", "cb"),
    (r"^(?:(a)|b)\1$", "b", "a"),
    (r"^x{2,300}$", "xx", "x"),
    (r"^[a-z]*$", "", "A"),
    (r"^\x41\u00e9\cJ$", "Aé\n", "Ae\n"),
    (r"(?i)^[^a]b$", "xB", "Ab"),
    (r"(?i)^[à-é]k$", "ÉK", "É\u212a"),
    (r"%s:a'", "%s:a'", "s"),
]
TEXTS = sorted({text for _, *texts in CASES for text in texts} | {"a b", "b a1", "a😀a", "-"})
_ATOMS = [*"ab1é. -", r"\d", r"\W", r"\s", r"\S", "[^a]", "[a-é]", r"[\D1]", r"\n", r"\]"]


def generated(count):
    rng = random.Random(262)

    def term(depth):
        roll = rng.random()
        if roll < 0.2:
            return rng.choice(["^", "$", r"\b", r"\B"])
        if roll < 0.28 and depth:
            return f"({rng.choice(['?=', '?!'])}{pattern(depth - 1)})"
        atom = f"({pattern(depth - 1)})" if roll < 0.45 and depth else rng.choice(_ATOMS)
        return atom + rng.choice(["", "", "", "*", "+", "?", "{2}", "{1,2}?"])

    def pattern(depth):
        branches = range(rng.choice([1, 1, 2]))
        return "|".join("".join(term(depth) for _ in range(rng.randint(1, 3))) for _ in branches)

    return [pattern(2) for _ in range(count)]
