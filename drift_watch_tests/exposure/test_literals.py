import pytest

from drift_watch.exposure.code import Python, Sql
from drift_watch.exposure.literals.masking import masked, masked_line

PERSONAL = {"email", "salary", "born"}.__contains__


def in_both(marked):
    """«x» marks what is to be masked."""
    parts = marked.replace("»", "«").split("«")
    return "".join(parts), "".join("…" if n % 2 else part for n, part in enumerate(parts))


@pytest.mark.parametrize(
    ("dialect", "marked"),
    [
        ("duckdb", "select round(amount / 100, 2) from t where status = 'paid' -- in euros"),
        ("duckdb", "select round(amount / 100, 2), email from t where email <> «'bob'» and n > 7"),
        ("duckdb", "select round(salary / 12, 2), split_part(email, '@', 2) from t"),
        ("duckdb", "from t where lower(email) in («'a'»,\n«'b'») or left(email, 3) like «'c%'»"),
        ("duckdb", "from t where salary between «100» and «200.5» and fee > 100"),
        (
            "duckdb",
            "select case email when «'a'» then «1» end, replace(email, «'b'», «'c'») from t",
        ),
        ("duckdb", "select case when email = «'a'» then 'staff' else 'guest' end from t"),
        ("duckdb", "select e from (select trim(email) as e from t) where e = «'a'» «-- the boss»"),
        ("duckdb", "from t join (values («'a'»), («'b'»)) r(c) on email = r.c where n = 1"),
        (
            "duckdb",
            "with x as (select «'a'» as email union select «'b'») from t join x using (email)",
        ),
        ("duckdb", "from t where «'a'» in (select email from u)"),
        ("duckdb", "select count(distinct email) > 1 from t where note = «'bob@example.com'»"),
        ("postgres", "select 1 from t where born < date «'1960-01-01'» or email = «$x$a$x$»"),
        ("bigquery", 'select 1 from t where t.email = «"a"» or salary > .«9731»'),
        ("bigquery", "select 1 from t where email.domain = «'a'»"),
        (None, "rows = orders[orders['status'] == 'paid'].round(2)  # in euros"),
        (None, "é = rows[(rows['email'] == «f'a{b}'») & (rows.n > 7)]  «# the boss»"),
        (None, "OUT = [«'a'», «'b'»]\nx = rows[~rows.email.str.lower().isin(OUT)].head(5)"),
        (None, "e = rows['email'].str.strip()\nx = rows[e.str.startswith(«'a'»)]"),
        (None, "x = rows.filter(pl.col('salary') > «100»).with_columns(pl.col('n') * 100)"),
        (None, "x = rows.fillna({'email': «'a'», 'status': 'new'}); y = rows.salary.round(2)"),
        (None, """x = rows.query("email == «'a'»")"""),
        (None, "OUT = [«'a'»]\nx = rows.query('email in @OUT').head(5)"),
        (None, "db.execute('select n from t where email = ?', [«'a'»]).fetchmany(5)"),
        (None, "WHO = «'a'»\nq = f'select n from t where email = {WHO!r}'"),
        (None, "x = rows.filter(email=«'a'», status='paid')"),
        (None, "rows.loc[rows.n == 3, 'email'] = «'a'»"),
        (None, "def is_boss(email): return email == «'a'»"),
        (None, "x = rows.agg({'salary': 'sum'}).rename(columns={'salary': 'pay'})"),
        (None, """db.sql("select round(x / 100, 2) from t where email = «'a'» and s = 'paid'")"""),
    ],
)
def test_only_literals_that_are_compared_with_a_personal_column_are_masked(dialect, marked):
    text, left = in_both(marked)
    code = Sql(text, "a.sql", dialect) if dialect else Python(text, "a.py")
    assert masked(code, PERSONAL) == left


def test_code_that_cannot_be_parsed_is_masked_if_it_names_a_personal_column():
    assert masked(Sql("email = 'secret\nand c", "a.sql"), PERSONAL) == "…\n…"
    assert masked(Sql("n = 'open", "a.sql"), PERSONAL) == "n = 'open"
    assert masked_line("where email = '{{ var(1) }}'", PERSONAL) == "where email = …"
    assert masked_line("where n = {{ 7 }}", PERSONAL) == "where n = {{ 7 }}"
