{{ config(post_hook="delete from {{ this }} where id in (select id from {{ ref('stg_orders') }} where status = 'void')") }}
select id from {{ ref('stg_orders') }}
