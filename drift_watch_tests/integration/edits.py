"""Edits to the models of the rebuilt shop, for stories with several causes."""

import json
import sys
from types import ModuleType

from drift_watch_tests.small_shop import run_command

FILTER = ("stg_orders", "from raw_orders", "from raw_orders where order_id % 100 >= 29")
TAX = ("orders", "o.*", "o.* replace (o.amount * 1.19 as amount)")
TAX_IN_STAGING = ("stg_orders", ", amount", ", amount * 1.19 as amount")
MARKUP = ("revenue", "sum(amount)", "sum(amount) * 1.05")
SECOND_FILTER = ("orders", "p.sku = o.sku", "p.sku = o.sku and o.order_id % 7 > 0")


def edit(shop, model, old, new):
    return shop.edit(model, shop.models[model].replace(old, new))


def propose(shop, patch, model, old, new, *options):
    """What `diff` says of an edit that is not deployed yet."""
    deployed = dict(shop.models)
    shop.models[model] = deployed[model].replace(old, new)
    module = ModuleType("proposed")
    module.defs, module.__file__ = shop.define().definitions, str(shop.folder / "proposed.py")
    patch.setitem(sys.modules, "proposed", module)
    command = ("diff", "--definitions", "proposed", "--base", "deployed", "--json")
    try:
        return json.loads(run_command(*command, *options))
    finally:
        shop.models = deployed
        shop.define()


def accept(shop, patch, *edit):
    return propose(shop, patch, *edit, "--accept", "--name", "finance", "--reason", "It is VAT.")


def revert(shop, model, old, new):
    return edit(shop, model, new, old)


def confirm(shop, number):
    shop.answer("defect", incident=number)
    shop.answer("restate", "all", incident=number)


def states(shop):
    return [incident.state for incident in shop.incidents()]
