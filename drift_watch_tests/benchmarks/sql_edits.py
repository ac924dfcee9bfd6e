"""Seeded edits of SQL models, of the kinds that people make in pull requests.

A harmless rewrite is harmless by construction. A real edit may happen to change no data.
"""

import random
import re

import sqlglot
from sqlglot import exp

HARMLESS = ["reformat", "keyword_case", "comment", "rename_alias", "rename_cte", "reorder_joins"]
HARMLESS += ["reorder_and", "swap_equals", "wrap_in_cte", "qualify"]
SINGLE = ["literal", "arithmetic", "scale", "aggregate", "add_filter", "remove_filter"]
SINGLE += ["alter_filter", "join_type", "join_condition", "add_column", "remove_column"]
SINGLE += ["rename_column", "distinct", "wrap_value", "add_left_join", "limit"]
REAL = [*SINGLE, "two_models", "rename_with_readers"]
KEYWORDS = {"select", "from", "where", "join", "on", "and", "as", "with", "group by", "order by"}
ARITHMETIC = {exp.Add: exp.Sub, exp.Sub: exp.Add, exp.Mul: exp.Div, exp.Div: exp.Mul}
AGGREGATES = {exp.Sum: exp.Avg, exp.Avg: exp.Sum, exp.Min: exp.Max, exp.Max: exp.Min}
COMPARISONS = {exp.GT: exp.GTE, exp.GTE: exp.GT, exp.LT: exp.LTE, exp.LTE: exp.LT}
COMPARISONS |= {exp.EQ: exp.NEQ, exp.NEQ: exp.EQ, exp.And: exp.Or, exp.Or: exp.And}
is_numeric = re.compile(r"U?\w*INT(EGER)?|DOUBLE|FLOAT|DECIMAL\([\d,]*\)").fullmatch


class Unfit(Exception):
    """The model has nothing that this kind of edit applies to."""


def parse(sql):
    return sqlglot.parse_one(sql, dialect="duckdb")


def is_cte(table):
    """Whether the name means a CTE, which inside a CTE of that name takes RECURSIVE."""
    inside = table.find_ancestor(exp.CTE)
    ctes = [cte for cte in table.root().find_all(exp.CTE) if cte.alias == table.name]
    return any(cte is not inside or cte.parent.recursive for cte in ctes)


def tables_read(sql):
    return {table.name.lower() for table in parse(sql).find_all(exp.Table) if not is_cte(table)}


def joins(select):
    return select.args.get("joins") or []


def terms(condition):
    return list(condition.flatten(unnest=False)) if isinstance(condition, exp.And) else [condition]


def is_key(term):
    return term.key == "eq" and term.left.key == term.right.key == "column"


def is_named(projection):
    return isinstance(projection, exp.Alias | exp.Column) and not projection.is_star


class Editor:
    """Edits one model. A kind is a method that alters `tree` or returns the new text."""

    def __init__(self, rng, sql, columns):
        self.rng, self.sql, self.columns, self.tree = rng, sql, columns, parse(sql)
        self.selects = list(self.tree.find_all(exp.Select))

    def apply(self, kind):
        """The new text. An unaliased expression names its column, so rewrites must spare it."""
        outermost = [select for select in self.selects if not select.parent_select]
        computed = [e for s in outermost for e in s.selects if not e.output_name]
        before = [e.sql() for e in computed]
        text = getattr(self, kind)() or self.text()
        if kind in HARMLESS and before != [e.sql() for e in computed]:
            raise Unfit
        return text

    def text(self):
        return self.tree.sql(dialect="duckdb", pretty=True)

    def pick(self, options):
        if not (options := list(options)):
            raise Unfit
        return self.rng.choice(options)

    def find(self, *types, where=lambda node: True):
        return self.pick(filter(where, self.tree.find_all(*types)))

    def sources(self, select):
        """Each relation in FROM and JOIN, with its column types if it is a table or a model."""
        clauses = filter(None, [select.args.get("from_"), *joins(select)])
        for source in (clause.this for clause in clauses):
            known = isinstance(source, exp.Table) and not is_cte(source)
            yield source.alias_or_name, self.columns.get(source.name, {}) if known else {}

    def inputs(self, select, numeric=False):
        for alias, columns in self.sources(select):
            names = [name for name, type_ in columns.items() if is_numeric(type_) or not numeric]
            yield from (exp.column(name, alias) for name in names)

    def rewrap(self, template):
        projection = self.pick(e for s in self.selects for e in s.selects if is_named(e))
        value = projection.unalias().sql("duckdb")
        projection.replace(exp.alias_(parse(template.format(value)), projection.output_name))

    def swap(self, replacements, where=lambda node: True):
        node = self.find(*replacements, where=lambda n: type(n) in replacements and where(n))
        operands = {key: node.args[key] for key in ("this", "expression") if key in node.args}
        node.replace(replacements[type(node)](**operands))

    def rename_relation(self, names):
        old = self.pick(name for name in names if name and name.lower() not in self.columns)
        for node in self.tree.find_all(exp.Table, exp.TableAlias, exp.Column):
            key = ("db" if node.text("db") else "table") if node.key == "column" else "this"
            if node.text(key).lower() == old.lower():
                node.set(key, exp.to_identifier(f"the_{old}"))

    # Harmless rewrites.

    def reformat(self):
        return self.tree.sql(dialect="duckdb", pretty=self.rng.random() < 0.5)

    def keyword_case(self):
        text = self.sql
        for token in sqlglot.tokenize(text, "duckdb"):
            start, end = token.start, token.end + 1
            if text[start:end].lower() in KEYWORDS:
                text = text[:start] + text[start:end].swapcase() + text[end:]
        return text

    def comment(self):
        lines = self.sql.splitlines()
        lines[self.rng.randrange(len(lines))] += self.pick([" -- from finance", " /* in USD */"])
        return "\n".join(lines)

    def rename_alias(self):
        self.rename_relation(node.alias for node in self.tree.find_all(exp.Table, exp.Subquery))

    def rename_cte(self):
        self.rename_relation(cte.alias for cte in self.tree.find_all(exp.CTE))

    def reorder_joins(self):
        """Swap two joins that do not depend on each other, or the sides of the first inner join."""
        select = self.pick(s for s in self.selects if joins(s) and not s.is_star)
        listed, at = joins(select), self.rng.randrange(len(joins(select)))
        plain = not any(j.method or j.args.get("using") or j.find(exp.Lateral) for j in listed)
        shapes = {(j.side, bool(j.args.get("on"))) for j in listed[max(at - 1, 0) : at + 1]}
        if not plain or len(shapes) > 1 or self.tree.find(exp.Limit):  # LIMIT may cut a tie
            raise Unfit
        join, before = listed[at], listed[at - 1] if at else select.args["from_"]
        needs = {column.table for column in join.find_all(exp.Column)}
        if join.kind not in ("", "INNER") or join.side not in ("", "LEFT" if at else ""):
            raise Unfit
        if at and needs & {"", before.this.alias_or_name}:
            raise Unfit
        for key in ["this", "on"] if at else ["this"]:
            one, other = join.args.get(key), before.args.get(key)
            join.set(key, other)
            before.set(key, one)

    def reorder_and(self):
        node = self.find(exp.And, where=lambda n: not isinstance(n.parent, exp.And))
        listed = terms(node)
        at = self.rng.randrange(1, len(listed))
        node.replace(exp.and_(*listed[at:], *listed[:at]))

    def swap_equals(self):
        node = self.find(exp.EQ, where=lambda n: not isinstance(n.right, exp.Any | exp.All))
        node.replace(exp.EQ(this=node.right.copy(), expression=node.left.copy()))

    def wrap_in_cte(self):
        return f"with final_rows as (\n{self.sql}\n)\n\nselect * from final_rows"

    def qualify(self):
        before = self.text()
        for column in list(self.tree.find_all(exp.Column)):
            select = column.find_ancestor(exp.Select, exp.SetOperation, exp.Pivot, exp.Star)
            if isinstance(select, exp.Select) and not column.table:
                sources = dict(self.sources(select))
                owners = [alias for alias, columns in sources.items() if column.name in columns]
                aliased = column.name.lower() in {e.alias.lower() for e in select.selects}
                if len(owners) == 1 and all(sources.values()) and not aliased:
                    column.set("table", exp.to_identifier(owners[0]))
        return self.pick({self.text()} - {before})

    # Real edits.

    def literal(self):
        node = self.find(exp.Literal, where=lambda n: not isinstance(n.parent, exp.Group))
        if re.fullmatch(r"\d{4}-\d\d-\d\d", node.this):
            node.set("this", f"{int(node.this[:4]) - 1}{node.this[4:]}")
        elif node.this.isdigit():
            node.set("this", str(int(node.this) + self.pick([1, 10])))
        else:
            node.set("this", f"{node.this}s" if node.is_string else str(float(node.this) * 2))

    def arithmetic(self):
        self.swap(ARITHMETIC)

    def scale(self):
        self.rewrap(self.pick(["({}) * 100", "({}) / 100", "({}) * 1.2"]))

    def aggregate(self):
        self.swap(AGGREGATES)

    def add_filter(self):
        select, test = self.pick(self.selects), self.pick(["IS NOT NULL", "> 1", "< 50"])
        column = self.pick(self.inputs(select, numeric=test != "IS NOT NULL"))
        select.where(f"{column.sql('duckdb')} {test}", dialect="duckdb", copy=False)

    def remove_filter(self):
        """Drop a term, but not one that stands for a join condition."""
        clause = self.find(exp.Where, exp.Having, exp.Qualify)
        gone = self.pick(term for term in terms(clause.this) if not is_key(term))
        if kept := [term for term in terms(clause.this) if term is not gone]:
            clause.set("this", exp.and_(*kept))
        elif isinstance(clause.parent, exp.Filter):
            clause.parent.replace(clause.parent.this)
        else:
            clause.pop()

    def alter_filter(self):
        def fits(node):
            keyed = any(map(is_key, node.find_all(exp.EQ)))
            return node.find_ancestor(exp.Where, exp.Having, exp.Qualify) and not keyed

        self.swap(COMPARISONS, where=fits)

    def join_type(self):
        join = self.find(exp.Join, where=lambda j: j.args.get("on") or j.args.get("using"))
        join.set("side", self.pick(s for s in ("", "LEFT", "FULL") if s != join.side) or None)
        join.set("kind", None)

    def join_condition(self):
        """Drop a term, add one, or join on another column."""
        join = self.find(exp.Join, where=lambda j: j.args.get("on"))
        listed, alias = terms(join.args["on"]), join.this.alias_or_name
        column = self.pick(c for c in self.inputs(join.parent, numeric=True) if c.table == alias)
        way = self.pick(["drop", "add", "rekey"] if len(listed) > 1 else ["add", "rekey"])
        if way == "rekey":
            own = [c for c in join.find_all(exp.Column) if c.table == alias and c != column]
            self.pick(own).replace(column)
        else:
            join.set("on", exp.and_(*(listed[:-1] if way == "drop" else [*listed, column > 1])))

    def add_column(self, select=None, column=None):
        select = select or self.pick(self.selects)
        column = column or self.pick(self.inputs(select))
        grouped = select.args.get("group") or any(e.find(exp.AggFunc) for e in select.selects)
        select.select((exp.Max(this=column) if grouped else column).as_("extra"), copy=False)

    def remove_column(self):
        self.pick(e for s in self.selects if len(s.selects) > 1 for e in s.selects).pop()

    def rename_column(self):
        old = self.pick(filter(is_named, self.tree.selects if self.tree.key == "select" else []))
        self.renamed = old.output_name
        old.replace(exp.alias_(old.unalias(), f"{self.renamed}_v2"))
        if order := self.tree.args.get("order"):
            for column in order.find_all(exp.Column):
                if column.name == self.renamed and not column.table:
                    column.set("this", exp.to_identifier(f"{self.renamed}_v2"))

    def follow_rename(self, model, old):
        """Read the column by its new name, and perhaps pass it on under the old one."""
        aliases = {t.alias_or_name for t in self.tree.find_all(exp.Table) if t.name == model}
        found = [c for c in self.tree.find_all(exp.Column) if c.table in {"", *aliases}]
        found, keep = [c for c in found if c.name == old], self.rng.random() < 0.5
        for column in found:
            column.set("this", exp.to_identifier(f"{old}_v2"))
            if keep and isinstance(column.parent, exp.Select):
                column.replace(exp.alias_(column, old))
        return self.text() if found else self.sql

    def distinct(self):
        self.pick(s for s in self.selects if not s.args.get("distinct")).distinct(copy=False)

    def wrap_value(self):
        calls = ["coalesce({}, 0)", "coalesce({}, 'none')", "round({}, 1)", "cast({} as bigint)"]
        self.rewrap(self.pick([*calls, "cast({} as date)"]))

    def add_left_join(self):
        """Look a column up by a key with a matching name, which may well repeat rows."""
        select = self.pick(s for s in self.selects if not s.is_star)
        key = self.pick(c for c in self.inputs(select) if c.name.endswith(("id", "key", "_sk")))
        table, match = self.pick(
            (table, name)
            for table, columns in self.columns.items()
            for name in list(columns)[:1]
            if name == key.name or name.split("_", 1)[-1] == key.name.split("_", 1)[-1] != "id"
        )
        value = self.pick(self.columns[table])
        lookup = f'(select "{match}" as lookup_key, "{value}" as looked_up from {table})'
        plain = self.rng.random() < 0.5
        on = key.eq(exp.column(match if plain else "lookup_key", "lookup"))
        source = exp.to_table(table) if plain else parse(lookup)
        select.join(source, on=on, join_type="left", join_alias="lookup", copy=False)
        self.add_column(select, exp.column(value if plain else "looked_up", "lookup"))

    def limit(self):
        limit = self.find(exp.Limit)
        if (order := limit.parent.args.get("order")) and self.rng.random() < 0.5:
            order.expressions[0].set("desc", not order.expressions[0].args.get("desc"))
        else:
            limit.set("expression", exp.Literal.number(self.pick([3, 5, 25, 50])))


def make(rng, kind, models, columns):
    """New texts by model. `columns` has the sources, then the models in build order."""

    def editor(model):
        earlier = list(columns)[: list(columns).index(model)]
        return Editor(rng, models[model], {table: columns[table] for table in earlier})

    if kind == "two_models":
        return {m: editor(m).apply(rng.choice(SINGLE)) for m in rng.sample(list(models), 2)}
    model = rng.choice(list(models))
    if kind != "rename_with_readers":
        return {model: editor(model).apply(kind)}
    first = editor(model)
    texts = {model: first.apply("rename_column")}
    for reader, sql in models.items():
        if model in sql and model in tables_read(sql):
            texts[reader] = editor(reader).follow_rename(model, first.renamed)
    texts = {name: text for name, text in texts.items() if text != models[name]}
    if len(texts) < 2:
        raise Unfit
    return texts


def candidates(seed, models, columns):
    """Endless (kind, new texts), keeping to one kind for as long as it might fit some model."""
    rng = random.Random(seed)
    kinds = HARMLESS if seed % 3 == 0 else REAL
    while True:
        kind = rng.choice(kinds)
        for _ in range(10 * len(models)):
            try:
                texts = make(rng, kind, models, columns)
            except Unfit:
                continue
            if all(text != models[model] for model, text in texts.items()):
                yield kind, texts
