select id, code from {{ ref('stg_orders') }}
