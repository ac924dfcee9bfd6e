"""Small contracts, from the lines that differ."""

from drift_watch.contracts.odcs.loading import parse_contract

ORDER_ID = "{name: order_id, logicalType: string, required: true, unique: true}"
AMOUNT = (
    "{name: amount_cents, logicalType: integer, required: true, description: Without tax.,"
    " logicalTypeOptions: {minimum: 0}}"
)
CURRENCY = "{name: currency, logicalType: string, enum: [{value: USD}, {value: EUR}]}"
CHECKOUT = (ORDER_ID, AMOUNT, CURRENCY)


def text(*properties, version="1.2.0", table="", top="", api="v3.2.0"):
    lines = [
        f"apiVersion: {api}",
        "kind: DataContract",
        "id: checkout",
        f"version: {version}",
        "schema:",
        "  - name: orders",
        "    properties:",
        *(f"      - {each}" for each in properties or CHECKOUT),
        f"    {table}",
        top,
    ]
    return "\n".join(lines)


def contract(*properties, **rest):
    return parse_contract(text(*properties, **rest), "c.yaml")


def saved(path, *properties, **rest):
    path.write_text(text(*properties, **rest))
    return path


def custom(**values):
    pairs = (f"{{property: {name}, value: {value}}}" for name, value in values.items())
    return f"customProperties: [{', '.join(pairs)}]"
