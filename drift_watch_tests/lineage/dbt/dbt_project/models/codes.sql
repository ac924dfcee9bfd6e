select count(distinct code) as codes from {{ ref('export', v=1) }}
