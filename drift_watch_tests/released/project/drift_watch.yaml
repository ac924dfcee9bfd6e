database: warehouse.duckdb
store: sqlite:///store.db
watch: [orders, refunds]
reports: [revenue]
commitments: [{table: orders, indicator: operational, deadline: "06:00", target: 29}]
