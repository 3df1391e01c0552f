//! The few words that are not taken for names everywhere. All are in upper case.

/// Words that go on with a statement, so that they start neither an expression nor a table's name.
pub(super) fn is_clause(word: &str) -> bool {
    matches!(
        word,
        "AND"
            | "AS"
            | "ELSE"
            | "FROM"
            | "HAVING"
            | "JOIN"
            | "ON"
            | "OR"
            | "SELECT"
            | "THEN"
            | "UNION"
            | "WHEN"
            | "WHERE"
    )
}

/// Words that go on with an expression.
pub(super) fn is_operator(word: &str) -> bool {
    matches!(
        word,
        "AND"
            | "BETWEEN"
            | "DIV"
            | "ILIKE"
            | "IN"
            | "IS"
            | "LIKE"
            | "NOT"
            | "OR"
            | "REGEXP"
            | "RLIKE"
    )
}

/// Words that start a statement and hardly ever name anything: a semicolon is missing before them.
pub(super) fn starts_statement(word: &str) -> bool {
    matches!(
        word,
        "ALTER"
            | "CREATE"
            | "DELETE"
            | "DROP"
            | "INSERT"
            | "MERGE"
            | "SELECT"
            | "TRUNCATE"
            | "UPDATE"
            | "UPSERT"
            | "WITH"
    )
}

/// Words that are an alias only after `AS`.
pub(super) fn needs_as(word: &str) -> bool {
    const WORDS: &str = "ANTI CLUSTER COLLATE CROSS DISTRIBUTE END EXCEPT FETCH FOR FULL GROUP INNER INTERSECT INTO LATERAL \
        LEFT LIMIT MINUS NATURAL OFFSET ORDER OUTER PIVOT QUALIFY RIGHT SEMI SET SORT TABLESAMPLE UNPIVOT USING WINDOW";
    is_clause(word)
        || is_operator(word)
        || starts_statement(word)
        || WORDS.split(' ').any(|known| known == word)
}

/// Words that call a function without parentheses.
pub(super) fn is_bare_function(word: &str) -> bool {
    matches!(word, "CURRENT_DATE" | "CURRENT_TIMESTAMP" | "CURRENT_USER" | "SESSION_USER")
}

/// Whether a name needs backticks to be a name wherever it stands.
pub(in crate::syntax) fn is_reserved(word: &str) -> bool {
    needs_as(word)
        || is_bare_function(word)
        || matches!(
            word,
            "ALL"
                | "CASE"
                | "DISTINCT"
                | "FALSE"
                | "IDENTIFIER"
                | "INTERVAL"
                | "NULL"
                | "TABLE"
                | "TRUE"
                | "VALUES"
        )
}
