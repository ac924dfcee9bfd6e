{% set found = run_query('select max(channel) from ' ~ source('shop', 'orders')) %}
select id, '{{ found[0][0] if execute }}' as top from {{ source('shop', 'orders') }}
