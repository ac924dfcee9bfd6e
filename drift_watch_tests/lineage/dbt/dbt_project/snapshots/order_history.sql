{% snapshot order_history %}
{{ config(unique_key='id', strategy='check', check_cols=['status']) }}
select id,
    status,
    channel
from {{ source('shop', 'orders') }}
{% endsnapshot %}
