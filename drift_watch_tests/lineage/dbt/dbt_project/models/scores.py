def model(dbt, session):
    orders = dbt.ref("stg_orders").df()
    return orders.groupby("day", as_index=False).agg(largest=("amount", "max"))
