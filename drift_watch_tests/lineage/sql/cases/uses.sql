# Each case gives its title, its SQL, and every use of an input column that the reader must find.
# The tests also run it on DuckDB, and check that no other column can change the result.

# title: joins, filters, groups and aggregates
select c.region from orders o join customers c on o.customer_id = c.id
where o.status = 'paid' group by 1 having sum(o.amount) > 20;
orders.customer_id join, customers.id join, orders.status filter, orders.amount filter, customers.region group;

# title: a CTE hides a table of the same name
with customers as (select id, status from orders) select id from customers where status = 'paid';
orders.status filter, orders.id select;

# title: WHERE means the column, not the alias
select max(fee) as amount from orders where amount > 20;
orders.amount filter, orders.fee aggregate;

# title: an unused CTE column does nothing
with wide as (select *, amount * 2 as doubled from orders) select id from wide;
orders.id select;

# title: star with EXCLUDE and REPLACE
select * exclude (note, status, customer_id) replace (fee + 1 as amount) from orders;
orders.id select, orders.fee select;

# title: USING
select region from orders join customers using (id);
orders.id join, customers.id join, customers.region select;

# title: NATURAL joins on every shared name
select region from orders natural join customers;
orders.id join, customers.id join, orders.status join, customers.status join, customers.region select;

# title: a correlated subquery
select id from customers c where exists (select * from orders where customer_id = c.id and fee > 1);
customers.id filter, orders.customer_id filter, orders.fee filter;

# title: DISTINCT over a subquery
select count(*) as n from (select distinct status from orders);
orders.status deduplicate;

# title: UNION de-duplicates
select count(*) as n from (select status from orders union select region from customers);
orders.status deduplicate, customers.region deduplicate;

# title: UNION ALL BY NAME
select status from (select id, status from orders union all by name select status, id from customers);
orders.status select, customers.status select;

# title: QUALIFY
select id from orders qualify row_number() over (partition by status order by amount, id) = 1;
orders.id filter, orders.status filter, orders.amount filter;

# title: a named window
select sum(fee) over w as running from orders window w as (order by amount);
orders.fee aggregate, orders.amount rank;

# title: ORDER BY alone changes nothing
select id from orders order by amount;
orders.id select;

# title: ORDER BY with LIMIT
select id from orders order by amount limit 3;
orders.id select, orders.amount rank;

# title: a lateral alias
select total from (select amount + fee as gross, gross * 2 as total, note from orders);
orders.amount select, orders.fee select;

# title: GROUP BY ALL
select n from (select status, sum(fee) as fees, count(*) as n from orders group by all);
orders.status group;

# title: UNNEST in the select list multiplies rows
select id from (select id, unnest(string_split(note, '1')) as word from orders);
orders.id select, orders.note expand;

# title: a recursive CTE
with recursive chain as (
    select id, customer_id from orders where fee > 1
    union select o.id, o.customer_id from orders o join chain on o.id = chain.customer_id
) select count(*) as n from chain;
orders.id join, orders.customer_id join, orders.fee filter;

# title: a load that deletes, then inserts
delete from target where id > 0;
insert into target (id) select id from orders where status = 'paid';
orders.id select, orders.status filter;

# title: UNPIVOT invents no source column
select sum(v) as total from (select id, amount, fee from orders) unpivot (v for kind in (amount, fee));
orders.amount aggregate, orders.fee aggregate;

# title: PIVOT groups by what it does not name
pivot (select customer_id, status, fee from orders) on status in ('paid', 'open') using sum(fee);
orders.customer_id group, orders.status group, orders.fee aggregate;

# title: a left join to a group's key changes only the columns that it brings in
select c.region from customers c
left join (select customer_id, sum(fee) as fees from orders where status = 'paid' group by 1) o
on o.customer_id = c.id;
customers.region select;

# title: a left join to anything else can repeat rows
select c.region from customers c left join orders o on o.customer_id = c.id;
customers.region select, customers.id join, orders.customer_id join;

# title: a list comprehension's variable is no column
select [x + fee for x in [id]] as plus from orders;
orders.id select, orders.fee select;

# title: a join in brackets
select o.id from customers k left join (orders o join customers c on o.customer_id = c.id)
on k.region = c.region;
orders.id select, orders.customer_id join, customers.id join, customers.region join;

# title: a join in brackets whose first table is a query
select o.fee from ((select customer_id, fee, note from orders) o join customers c on o.customer_id = c.id);
orders.fee select, orders.customer_id join, customers.id join;

# title: EXCLUDE of one table's column
select * exclude (c.status, note, fee, amount, c.id) from orders o join customers c on o.customer_id = c.id;
orders.id select, orders.customer_id join, orders.status select, customers.id join, customers.region select;

# title: COLUMNS by pattern
select max(columns('^(fee|amount)$')) from orders;
orders.fee aggregate, orders.amount aggregate;

# title: COLUMNS in a filter
select id from orders where columns(['fee', 'amount']) > 1;
orders.id select, orders.fee filter, orders.amount filter;

# title: a whole row as one value
select c::text as row from customers c;
customers.id select, customers.region select, customers.status select;

# title: a cast keeps its column's name
select fee from (select fee::double, amount from orders) as t(fee);
orders.fee select;

# title: a struct's field
select s.a from (select {'a': fee} as s, note from orders);
orders.fee select;

# title: a sample
select id from orders using sample 100 rows;
orders.id select;

# title: a function called with a dot
select id from orders o where note.upper() = 'N1' or o.status.lower().upper() = 'PAID';
orders.id select, orders.note filter, orders.status filter;
