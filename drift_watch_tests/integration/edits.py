"""Edits to the models of the rebuilt shop, for stories with several causes."""

FILTER = ("stg_orders", "from raw_orders", "from raw_orders where order_id % 100 >= 29")
TAX = ("orders", "o.*", "o.* replace (o.amount * 1.19 as amount)")
TAX_IN_STAGING = ("stg_orders", ", amount", ", amount * 1.19 as amount")
MARKUP = ("revenue", "sum(amount)", "sum(amount) * 1.05")
SECOND_FILTER = ("orders", "p.sku = o.sku", "p.sku = o.sku and o.order_id % 7 > 0")


def edit(shop, model, old, new):
    return shop.edit(model, shop.models[model].replace(old, new))


def revert(shop, model, old, new):
    return edit(shop, model, new, old)


def confirm(shop, number):
    shop.answer("defect", incident=number)
    shop.answer("restate", "all", incident=number)


def states(shop):
    return [incident.state for incident in shop.incidents()]
