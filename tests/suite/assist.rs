//! Completion and `\delete`, through the library.

use writ::Session;
use writ::diagnostic::Source;

use crate::support::Project;

/// The example project, with no table created yet.
fn open() -> (Project, Session) {
    let project = Project::new();
    project.run(&["init"], "").ok();
    let mut options = project.options();
    options.variables.push(("who".into(), "it's".into()));
    (project, Session::open(options).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn completion_knows_where_the_cursor_is() {
    let (_project, mut session) = open();
    session.run("CREATE TEMP VIEW recent AS SELECT 1 AS `order no`").await.unwrap();
    for (typed, expected) in [
        ("ups|", "upsert"),
        ("SELECT 1; DEL|", "DELETE"),
        ("SELECT * FROM |", "customers orders recent"),
        ("DELETE FROM shop.s|", "shop.sales.customers shop.sales.orders"),
        ("DESCRIBE HIS|", "HISTORY"),
        ("SELECT * FROM orders WH|", "WHERE"),
        ("SELECT * fr|", "from"),
        ("SELECT ord| FROM orders", "order_id ordered_on"),
        ("SELECT c.| FROM orders o JOIN customers AS c", "customer_id name email"),
        ("SELECT * FROM orders o, customers c WHERE c.n|", "name"),
        ("SELECT * FROM orders WHERE orders.am|", "amount"),
        ("SELECT * FROM orders d WHERE d.s|", "status"),
        ("MERGE INTO orders target USING customers source ON source.e|", "email"),
        ("UPDATE orders SET st|", "status"),
        ("INSERT INTO orders (am|", "amount"),
        ("MERGE INTO orders t USING recent s ON t.order_id = s.|", "`order no`"),
        ("SELECT e| FROM csv.`example/customers.csv`", "email"),
        ("SELECT 1 FROM customers; SELECT ema| FROM orders", ""),
        ("SELECT date_for|", "date_format("),
        ("SELECT security.m|", "security.mask_email("),
        ("SELECT * FROM csv.`exa|", "example/"),
        ("SELECT * FROM read_files('example/o|", "orders.csv'"),
        ("SELECT 'exa|", ""),
        ("SELECT 1 -- sel|", ""),
        ("SELECT 'é', ñ|", ""),
    ] {
        let (cursor, text) = (typed.find('|').unwrap(), typed.replace('|', ""));
        let (start, candidates) = session.complete(&text, cursor).await;
        assert_eq!(candidates.join(" "), expected, "{typed}");
        let replaced = text[start..cursor].to_lowercase();
        assert!(
            candidates.iter().all(|word| word.to_lowercase().starts_with(&replaced)),
            "{typed}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delete_is_drafted_only_from_a_query_that_showed_its_rows() {
    let (_project, session) = open();
    let draft = |sql: &str| {
        let query = session.parse(Source::new("test", sql)).unwrap().remove(0);
        session.delete_for(&query, &mut |warning| panic!("{warning}"))
    };
    assert_eq!(
        draft("SELECT count(*) FROM orders o WHERE o.status = :who OR amount < 1 ORDER BY 1")
            .unwrap(),
        r"DELETE FROM orders AS o WHERE o.status = 'it\'s' OR amount < 1;"
    );
    assert_eq!(
        draft("WITH k AS (SELECT 1) SELECT * FROM orders WHERE amount IN (SELECT * FROM k)")
            .unwrap(),
        "WITH k AS (SELECT 1) DELETE FROM orders WHERE amount IN (SELECT * FROM k);"
    );
    for (query, reason) in [
        ("SELECT * FROM orders", "no WHERE"),
        ("SELECT * FROM orders VERSION AS OF 0 WHERE amount > 1", "old version"),
        ("SELECT * FROM orders@v0 WHERE amount > 1", "old version"),
        ("SELECT * FROM orders TABLESAMPLE (5 PERCENT) WHERE amount > 1", "sample"),
        ("SELECT * FROM orders WHERE rand() < 0.1", "sample"),
        ("SELECT * FROM orders JOIN customers USING (customer_id) WHERE amount > 1", "one table"),
        ("WITH orders AS (SELECT 1 AS a) SELECT * FROM orders WHERE a = 1", "one table"),
        ("SELECT * FROM csv.`example/orders.csv` WHERE amount > 1", "files"),
        (
            "SELECT * FROM orders WHERE amount > 1 QUALIFY rank() OVER (ORDER BY amount) = 1",
            "QUALIFY",
        ),
        ("SELECT 1 FROM orders WHERE amount > 1 UNION SELECT 2", "plain SELECT"),
    ] {
        let refusal = draft(query).unwrap_err();
        assert!(refusal.message.contains(reason), "{query}: {refusal}");
    }
}
