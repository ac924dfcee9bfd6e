{{ config(materialized='ephemeral') }}
select id, day, code, amount, loaded_at from {{ ref('stg_orders') }}
where status = 'paid'
