{{ config(materialized='view', alias='orders_staged') }}
with source as (select * from {{ source('shop', 'orders') }})
select id, day, currency as code, amount, status, loaded_at from source
