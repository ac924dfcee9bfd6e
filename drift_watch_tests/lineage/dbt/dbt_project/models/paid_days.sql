{{ config(materialized='incremental', unique_key='id') }}
with recent as (
    select * from {{ ref('paid') }}
    {% if is_incremental() %}
    where loaded_at > current_date - {{ var('days', 3) }}
    {% else %}
    where amount > 0
    {% endif %}
)
select id, day from recent
