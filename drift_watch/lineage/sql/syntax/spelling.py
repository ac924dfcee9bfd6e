"""When two identifiers are one name.

Columns are followed in lower case, so that two which differ only in case are followed together.
That errs on the safe side. Whether a CTE hides a table has no safe side, so it is decided exactly.
"""

from sqlglot import exp


def spelling(identifier: exp.Expr, dialect: str) -> str:
    name, is_quoted = identifier.name, identifier.args.get("quoted")
    if dialect == "snowflake":
        return name if is_quoted else name.upper()
    return name if is_quoted and dialect == "postgres" else name.casefold()
