-- The first write creates each table from its contract. UPSERT goes by the contract's key,
-- so this script can be run again.
UPSERT INTO customers SELECT * FROM csv.`example/customers.csv`;
UPSERT INTO orders SELECT * FROM csv.`example/orders.csv`;

UPDATE orders SET status = 'shipped' WHERE status = 'paid' AND ordered_on < DATE '2025-03-05';
DELETE FROM orders WHERE status = 'cancelled';

-- The contract masks `email`.
SELECT c.name, c.email, count(*) AS orders, sum(o.amount) AS revenue
FROM orders o JOIN customers c USING (customer_id)
GROUP BY ALL
ORDER BY revenue DESC;
