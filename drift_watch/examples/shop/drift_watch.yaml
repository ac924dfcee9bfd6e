database: warehouse.duckdb
watch: [orders_raw, orders_curated, support_tickets]
platform_owner: team:data-platform
store: sqlite:///store.db

tables:
  orders_raw:
    columns: [currency, amount_cents]
  support_tickets:
    time_column: opened_at
    due_hours: 8760  # the example's help desk has stopped writing; leave this out of yours

reports: [revenue_daily, revenue_monthly, shipping_times, channel_mix, operations_weekly]

patterns:
  - name: Spring sale
    tables: [orders_raw, orders_curated]
    from: 2026-03-13
    direction: up
    percent: [60, 140]
