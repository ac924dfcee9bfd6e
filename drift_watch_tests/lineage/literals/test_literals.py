import pytest

from drift_watch.lineage.code import Python, Sql
from drift_watch.lineage.literals.masking import masked, masked_line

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


@pytest.mark.parametrize(
    "marked",
    [
        "x = rows.set_index('email').loc[«'a'», 'amount'] * 100",
        "by = rows.set_index(['email', 'day'])\nx = by.loc[[«'a'», «'b'»]]; y = by['n'] > 7",
        "rows.set_index('email', inplace=True)\nx = rows.at[«'a'», 'n']; rows.loc[rows.n > 7]",
        "x = rows.set_index('email').drop(«'a'»).drop(columns='n').drop('m', axis=1)",
        "x = rows.set_index('email').loc[«'a'»:«'b'»].iloc[3]",
        "x = rows.set_index('email')['n'][«'a'»]; y = rows.set_index('sku').loc['s1']",
        "by = read_csv('a.csv', index_col='email')\nx = by[by.index.isin([«'a'»])]",
        "x = rows.groupby('email').get_group(«'a'»); y = rows.xs(«'a'», level='email')",
        "x = rows.groupby('email').n.sum()[«'a'»]; y = rows.groupby('email')['n'].sum() > 7",
        "x = rows.email.value_counts().get(«'a'», 0); y = rows.email.nunique() > 7",
        "x = rows.pivot(index='day', columns='email', values='n')[«'a'»]",
        "x = dict(zip(rows.email, rows.n))[«'a'»]",
        "for who in [«'a'», «'b'»]:\n  x = rows[rows.email == who].head(5)",
        "for e in rows['email']:\n  if e == «'a'»: n = 7",
        "def own(rows, who=«'a'», n=7): return rows[rows.email == who]\nown(rows, «'b'», 8)",
        "def is_boss(e): return e == «'a'»\nx = rows.email.apply(is_boss)",
        "class C: boss: str = «'a'»\nx = rows.email == C.boss",
        "A, N = «'a'», 7\nOUT = [A]\nOUT += [«'b'»]\nOUT.append(«'c'»)\nx = rows.email.isin(OUT)",
        "OUT = «'a b'».split()\nx = rows.email.isin(OUT)",
        "DAY = date(«1950», «3», «17»)\nx = rows.born == DAY",
        "BOSS = re.compile(«'a'»)\nx = BOSS.match(row.email)",
        "RATE = {«'a'»: «2»}\nx = RATE[row.email]",
        "COLUMN = 'email'\nx = rows[COLUMN] == «'a'»; y = rows[['email']].isin([«'b'»])",
        "x = rows.email.fillna(«''») == «'a'»; y = set(rows.email) - {«'b'»}",
        "x = rows.rename(columns={'email': 'who'}); y = x.who == «'a'»",
        """rows['who'] = rows.email.str.lower(); y = rows.query("who == «'a'»")""",
        "x = rows.assign(who=rows.email); y = x['who'] == «'a'»",
        "x = rows.select(pl.col('email').alias('who')).filter(pl.col('who') == «'a'»)",
        "rows['k'] = rows.groupby('sku')['email'].transform('count'); x = rows.k > 7",
        "x = rows.filter(F.col('email').rlike(«'a'»)).limit(5)",
        "x = DataFrame([(«'a'», «1»)], columns=['email', 'n'])",
        "x = read_parquet('a', filters=[('email', '==', «'a'»), ('n', '>', 7)])",
        "x = 'select n from t where email = %r' % «'a'»",
        "x = 'select n from t where email = {!r}'.format(«'a'»)",
        "Q = 'select n from t where email = ?'\ndb.execute(Q, [«'a'»])",
        "r = post(URL, email); x = r.json().get('n', 0) > 7",
        "key = tidy(rows.email); x = key == «'a'»",
        "x = rows[['email', 'n']].sort_values('n').head(5).to_csv('out.csv')",
    ],
)
def test_a_personal_column_is_followed_through_labels_variables_and_copies(marked):
    text, left = in_both(marked)
    assert masked(Python(text, "a.py"), PERSONAL) == left


@pytest.mark.parametrize(
    "marked",
    [
        "from t where case when ok then email else alias end = «'a'» and n = 7",
        "from t where if(ok, email, alias) = «'a'» and n = 7",
        "select case when n = 7 then email else 'none' end from t",
        "from t qualify lag(email) over (order by n) = «'a'»",
        "from t qualify row_number() over (partition by email order by born) = 1",
        "from t where body ->> 'email' = «'a'» and body ->> 'plan' = 'pro'",
        "from t where who['email'] = «'a'» or t.who.email = «'b'»",
        "with vips as (values («'a'»)) from t where email in (from vips) and n = 7",
        "with x(e, m) as (select email, n from t) from x where e = «'a'» and m = 7",
        "from (select e from u union select email from t) where e = «'a'»",
        "from t pivot (sum(n) for email in («'a'», «b»))",
        "from t where sku = '123-456-7890' or ref = «'123-456-7890'»",
    ],
)
def test_a_personal_column_is_followed_through_sql(marked):
    text, left = in_both(marked)
    assert masked(Sql(text, "a.sql"), PERSONAL) == left


def test_code_that_cannot_be_parsed_is_masked_if_it_names_a_personal_column():
    assert masked(Sql("email = 'secret\nand c", "a.sql"), PERSONAL) == "…\n…"
    assert masked(Sql("n = 'open", "a.sql"), PERSONAL) == "n = 'open"
    assert masked_line("where email = '{{ var(1) }}'", PERSONAL) == "where email = …"
    assert masked_line("where n = {{ 7 }}", PERSONAL) == "where n = {{ 7 }}"
