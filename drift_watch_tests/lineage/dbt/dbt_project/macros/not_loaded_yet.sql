{% macro not_loaded_yet(column) %}
{% if is_incremental() %} where {{ column }} > (select max(day) from {{ this }}) {% endif %}
{% endmacro %}
