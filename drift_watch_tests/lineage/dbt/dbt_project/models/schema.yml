sources:
  - name: shop
    schema: raw
    tables:
      - name: orders
        columns:
          - {name: currency, description: "ISO 4217 code, in upper case."}

groups:
  - {name: finance, owner: {email: finance@example.com}}

models:
  - {name: revenue, config: {group: finance}}
  - {name: rolling, config: {meta: {owner: "team:planning"}}}
  - {name: export, latest_version: 2, versions: [{v: 1}, {v: 2}]}
  - name: days
    time_spine: {standard_granularity_column: date_day}
    columns: [{name: date_day, granularity: day}]

exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('rolling')]}
  - name: order_ids
    type: notebook
    owner: {name: Support}
    depends_on: [ref('stg_orders')]
    config: {meta: {drift_watch: {uses: {stg_orders: [id]}}}}

semantic_models:
  - name: orders
    model: ref('stg_orders')
    defaults: {agg_time_dimension: ordered_on}
    entities: [{name: order, type: primary, expr: id}]
    dimensions: [{name: ordered_on, expr: day, type: time, type_params: {time_granularity: day}}]
    measures:
      - {name: takings, agg: sum, expr: amount}
      - {name: currencies, agg: count_distinct, expr: code}

metrics:
  - {name: total_takings, label: Takings, type: simple, type_params: {measure: takings}}
