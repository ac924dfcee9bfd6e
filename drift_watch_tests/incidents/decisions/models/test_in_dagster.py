import ast
import json
import threading
import time

import dagster as dg

from drift_watch_tests.incidents.decisions.models.provider import KEY, Status, data_in
from drift_watch_tests.small_shop import DAILY

CHAT = "openai-chat:mock"
NOT_FOR_MODELS = "a-password-in-the-module"
DOCUMENTED = {"orders": {"columns": {"currency": {"meaning": "What was paid with."}}}}


def agreeable(request):
    data = data_in(request)
    if "affected" in data:
        return float(any(not d["checked"] for fed in data["affected"].values() for d in fed))
    return "unexplained" if "before" in data else 0.95


def sent(shop):
    entries = map(json.loads, shop.command("audit", "show", 1, "--jsonl").splitlines())
    calls = [entry["call"] for entry in entries if entry["call"] and entry["call"]["requests"]]
    return [json.loads(call["message"]["data"]) for call in calls]


def test_a_triage_by_a_model_sends_no_value_and_the_audit_has_all_that_it_sent(shop, provider):
    provider.replies = [agreeable]
    shop.start(deciders={"ordinary": CHAT, "rules_first": False}, tables=DOCUMENTED)
    shop.load(0, euro="eur", dollar="Usd")
    shop.settle()

    assert shop.incident().state == "waiting"
    assert {d.decider for d in shop.decisions()} == {f"model:{CHAT}"}
    assert len({d.decision for d in shop.decisions()}) == 5
    assert sorted(map(str, sent(shop))) == sorted(str(data_in(r)) for r in provider.requests)
    assert not any(value in json.dumps(provider.requests) for value in ("eur`", '"eur', "Usd"))
    assert '"shapes":{"Aa":140,"a":60}' in shop.command("audit", "show", 1, "--sent")
    assert "Every action follows" in shop.command("audit", "replay", 1)


def test_a_sensitive_columns_values_stay_out_of_quoted_code_too(shop, provider):
    provider.replies = [lambda request: 0.6 if "quote" in data_in(request) else agreeable(request)]
    deciders = {"ordinary": CHAT, "strong": CHAT, "rules_first": False, "send_values": True}
    tables = {"orders": {"columns": {"currency": {"sensitive": True, "meaning": "Upper case."}}}}
    query = "select day from orders\nwhere currency = 'EUR' /* or\nUSD */"
    shop.start(
        dg.Definitions([shop._model("euros", "orders", DAILY, query)]),
        deciders=deciders,
        tables=tables,
    )
    shop.load(0, euro="eur")
    shop.settle()

    assert "select day from orders\nwhere currency = … …\n…" in [
        d.get("source") for d in sent(shop)
    ]
    everything = json.dumps(provider.requests) + shop.command("audit", "show", 1, "--jsonl")
    assert not any(value in everything for value in ("EUR", "USD", '"eur"', '"eur\\"', "eur`"))
    shop.command("audit", "replay", 1)


def test_the_strong_model_reads_what_no_parser_can_and_its_quotes_are_checked(shop, provider):
    @dg.asset(deps=["orders"])
    def scored(context) -> None:
        rows = context.resources.anything()
        [row for row in rows if row.currency.isupper()]

    @dg.asset(deps=["orders"])
    def silent(context) -> None:
        context.resources.something_else()

    def reader(request):
        lines = data_in(request).get("lines")
        if lines is None:
            return agreeable(request)
        found = [(int(n), text) for n, text in lines.items() if "isupper" in text]
        quoted = [(n, "made up") for n, _ in found] + [(1, "import json")] + found
        return {"lines": [{"number": n, "text": text, "use": "filter"} for n, text in quoted]}

    provider.replies = [reader]
    shop.start(dg.Definitions([scored, silent]), deciders={"strong": CHAT, "read_code": True})
    shop.load(0, euro="eur")
    shop.settle()

    trace = shop.incident().trace
    assert (trace.verdicts["scored"].verdict, trace.verdicts["silent"].verdict) == (
        "exposed",
        "assumed",
    )
    assert "isupper" in trace.verdicts["scored"].quotes[0].text
    assert len(trace.false_quotes) == 3
    assert "in a line that a language model found" in shop.note()
    assert NOT_FOR_MODELS not in json.dumps(provider.requests)
    assert len(sent(shop)) == len(provider.requests)
    shop.command("audit", "replay", 1)


def test_no_two_threads_parse_python_at_once(shop, provider, monkeypatch):
    @dg.asset(deps=["orders"])
    def first(context) -> None:
        context.resources.anything()

    @dg.asset(deps=["orders"])
    def second(context) -> None:
        context.resources.something_else()

    parse, parsing, counts = ast.parse, set(), []

    def slow_parse(*args, **kwargs):
        parsing.add(threading.get_ident())
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.05)
            counts.append(len(parsing))
        parsing.discard(threading.get_ident())
        return parse(*args, **kwargs)

    provider.replies = [lambda r: {"lines": []} if "lines" in data_in(r) else agreeable(r)]
    shop.start(dg.Definitions([first, second]), deciders={"strong": CHAT, "read_code": True})
    shop.load(0, euro="eur")
    monkeypatch.setattr(ast, "parse", slow_parse)
    shop.settle()

    assert set(counts) == {1}


def test_with_the_service_down_the_incident_is_intact_and_no_key_is_kept(shop, provider):
    provider.replies = [Status(401)]
    shop.start(deciders={"ordinary": CHAT, "rules_first": False, "concurrency": 1})
    shop.load(0, euro="eur")
    shop.settle()

    incident = shop.incident()
    assert (incident.state, set(incident.trace.affected)) == (
        "waiting",
        {"staged", "revenue", "monthly"},
    )
    assert all(decision.assumed for decision in shop.decisions())
    assert len(provider.requests) == 2
    logs = (str(e) for run in shop.instance.get_runs() for e in shop.instance.all_logs(run.run_id))
    files = (file.read_bytes() for file in shop.folder.rglob("*") if file.is_file())
    assert not any(KEY in entry for entry in logs)
    assert not any(KEY.encode() in content for content in files)


def test_other_thresholds_are_tried_on_a_models_answers(shop, provider):
    provider.replies = [0.5, 0.75]
    shop.start(deciders={"conflict": {"ordinary": CHAT, "strong": CHAT}}, tables=DOCUMENTED)
    shop.load(0, euro="eur")
    shop.settle()

    def changes(bands):
        (file := shop.folder / "thresholds.yaml").write_text(f"conflict: {bands}")
        result = json.loads(shop.command("audit", "replay", 1, "--thresholds", file, "--json"))
        return [(change["action"], change["would_be"]) for change in result["changes"]]

    assert changes("{high: 0.8}") == [("unresolved", {"action": "unresolved", "assumed": True})]
    assert changes("{low: 0.6}") == [
        ("escalate", {"action": "accept", "assumed": False}),
        ("unresolved", None),
    ]
