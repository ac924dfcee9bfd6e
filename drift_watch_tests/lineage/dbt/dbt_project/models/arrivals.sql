{{ config(materialized='incremental') }}
select day, id from {{ ref('stg_orders') }}
{{ not_loaded_yet('loaded_at') }}
{% if is_incremental() and var('by_status', false) %} and status <> 'void' {% endif %}
