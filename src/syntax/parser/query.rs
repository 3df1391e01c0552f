//! Queries: `WITH`, set operations, `SELECT` and `VALUES`.

use sqlparser::ast::*;

use super::{Parser, node, refuse, words};
use crate::diagnostic::Result;
use crate::syntax::Name;
use crate::syntax::token::Kind;

/// Spark widens a union's types pair by pair from the left, so only longer chains are balanced.
const UNIONS_KEPT_IN_ORDER: usize = 64;

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Box<Query>> {
        self.nested(|parser| {
            let with = parser.with()?;
            parser.query_after(with)
        })
    }

    pub(super) fn with(&mut self) -> Result<Option<With>> {
        let with_token = node::token(self.peek(0).span);
        if !self.eat("WITH") {
            return Ok(None);
        }
        let recursive = self.key(1) != "AS" && self.eat("RECURSIVE");
        let cte_tables = self.list(Self::cte)?;
        Ok(Some(With { with_token, recursive, cte_tables }))
    }

    fn cte(&mut self) -> Result<Cte> {
        let name = self.ident()?;
        let columns =
            if self.sees("(") && !self.sees_subquery() { self.idents()? } else { Vec::new() };
        self.refuse_phrase(
            "MAX RECURSION",
            "MAX RECURSION LEVEL",
            "stay within 100 rounds, or use `sequence` or `range`",
        )?;
        self.eat("AS");
        let query = self.parens(Self::query)?;
        // Each may read the one before it.
        self.grow(1)?;
        let closing_paren_token = node::token(self.token_at(self.at - 1).span);
        Ok(Cte {
            alias: node::alias(name, columns, false),
            query,
            from: None,
            materialized: None,
            closing_paren_token,
        })
    }

    pub(super) fn query_after(&mut self, with: Option<With>) -> Result<Box<Query>> {
        let mut query = node::query(self.unions()?);
        query.with = with;
        query.order_by = self.after("ORDER BY", Self::order_by)?;
        let limit =
            self.after("LIMIT", |parser| {
                if parser.eat("ALL") { Ok(None) } else { parser.expr().map(Some) }
            })?
            .flatten();
        let offset =
            self.after("OFFSET", Self::expr)?.map(|value| Offset { value, rows: OffsetRows::None });
        if limit.is_some() || offset.is_some() {
            query.limit_clause =
                Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
        }
        self.refuse(refuse::QUERY_CLAUSES)?;
        self.grow(1)?;
        Ok(query)
    }

    /// Whether a query starts at this token, and not a column named `table` or `values`.
    pub(super) fn starts_query(&self, index: usize) -> bool {
        let next = self.token_at(index + 1);
        let is_operand = next.is_name() && !words::is_operator(&next.key) && next.key != "AS";
        match &*self.token_at(index).key {
            "SELECT" | "WITH" => true,
            "TABLE" => is_operand,
            "VALUES" => is_operand || next.is_literal() || next.key == "(",
            _ => false,
        }
    }

    pub(super) fn sees_subquery(&self) -> bool {
        self.is_subquery(self.at)
    }

    /// Tells `((SELECT 1) UNION (SELECT 2))` from `((SELECT 1) + 2)`.
    pub(super) fn is_subquery(&self, mut open: usize) -> bool {
        if self.token_at(open).key != "(" {
            return false;
        }
        while self.token_at(open + 1).key == "(" {
            open += 1;
            if !matches!(
                self.after_parens(open),
                ")" | "UNION" | "EXCEPT" | "MINUS" | "INTERSECT" | "ORDER" | "LIMIT" | "OFFSET"
            ) {
                return false;
            }
        }
        self.starts_query(open + 1)
    }

    /// The keyword or symbol that follows the parentheses that open at this token.
    pub(super) fn after_parens(&self, open: usize) -> &str {
        &self.token_at(self.closers[open] + 1).key
    }

    fn unions(&mut self) -> Result<SetExpr> {
        let mut left = self.subtree(Self::intersections)?;
        loop {
            let mut appended = Vec::new();
            while self.eat("UNION ALL") {
                appended.push(self.subtree(Self::intersections)?);
            }
            let append =
                |left, right| set_operation(left, SetOperator::Union, SetQuantifier::All, right);
            left = if appended.len() > UNIONS_KEPT_IN_ORDER {
                self.grow(node::balanced_height(appended.len()))?;
                node::balanced(left, appended, &append)
            } else {
                self.grow(appended.len())?;
                appended.into_iter().fold(left, append)
            };
            let operators = [
                ("UNION", SetOperator::Union),
                ("EXCEPT", SetOperator::Except),
                ("MINUS", SetOperator::Except),
            ];
            let Some(op) = self.choose(&operators) else {
                return Ok(left);
            };
            left = self.set_operation(left, op, Self::intersections)?;
        }
    }

    fn intersections(&mut self) -> Result<SetExpr> {
        let mut left = self.query_term()?;
        while self.eat("INTERSECT") {
            left = self.set_operation(left, SetOperator::Intersect, Self::query_term)?;
        }
        Ok(left)
    }

    fn set_operation(
        &mut self,
        left: SetExpr,
        op: SetOperator,
        term: fn(&mut Self) -> Result<SetExpr>,
    ) -> Result<SetExpr> {
        let quantifier =
            self.choose(&[("ALL", SetQuantifier::All), ("DISTINCT", SetQuantifier::Distinct)]);
        let right = self.subtree(term)?;
        self.grow(1)?;
        Ok(set_operation(left, op, quantifier.unwrap_or(SetQuantifier::None), right))
    }

    fn query_term(&mut self) -> Result<SetExpr> {
        let span = self.peek(0).span;
        if self.eat("SELECT") {
            self.select(span).map(SetExpr::Select)
        } else if self.eat("VALUES") {
            let values = self.values()?;
            Ok(match self.table_alias()? {
                Some(alias) => node::select_from(
                    span,
                    None,
                    super::from::derived(node::query(values), Some(alias)),
                ),
                None => values,
            })
        } else if self.eat("TABLE") {
            Ok(node::select_from(
                span,
                None,
                node::table(self.name_parts()?, None, None, None, None),
            ))
        } else if self.sees("(") {
            self.parens(Self::query).map(SetExpr::Query)
        } else {
            Err(self.expected("a query"))
        }
    }

    /// The rows that follow `VALUES`.
    pub(super) fn values(&mut self) -> Result<SetExpr> {
        let (start, earlier) = (self.at, self.values_rows.len());
        let rows = self.list(|parser| {
            let first = parser.peek(0);
            let content = match parser.expr()? {
                Expr::Tuple(values) => values,
                Expr::Nested(value) => vec![*value],
                // Spark takes `(1 AS a, 2 INT)`, and pays no heed to those names.
                Expr::Struct { values, fields: _ } if first.key == "(" => {
                    values.into_iter().map(unnamed).collect()
                }
                value => vec![node::unwrapped(value)],
            };
            let closing_token = node::token(parser.token_at(parser.at - 1).span);
            Ok(Parens { opening_token: node::token(first.span), content, closing_token })
        })?;
        self.values_rows.truncate(earlier);
        self.values_rows.push(start..self.at);
        Ok(SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows }))
    }

    fn select(&mut self, span: sqlparser::tokenizer::Span) -> Result<Box<Select>> {
        let distinct = self.quantifier().filter(|&distinct| distinct).map(|_| Distinct::Distinct);
        let may_be_script = self.sees("TRANSFORM (");
        let projection = self.list(Self::select_item)?;
        // Of `ROW FORMAT`, the first word has been taken for an alias.
        if may_be_script && matches!(self.key(0), "USING" | "FORMAT" | "RECORDWRITER") {
            return Err(self
                .unsupported("TRANSFORM with a script")
                .help("write the script's work as expressions, or as a SQL function"));
        }
        let from = self.list_after("FROM", Self::joined_table)?;
        self.grow(from.len())?;
        let mut select = node::select(span, projection, from);
        select.distinct = distinct;
        while self.eat("LATERAL VIEW") {
            select.lateral_views.push(self.lateral_view()?);
        }
        select.selection = self.after("WHERE", Self::expr)?;
        if self.eat("GROUP BY") {
            select.group_by = self.group_by()?;
        }
        select.having = self.after("HAVING", Self::expr)?;
        select.named_window = self.list_after("WINDOW", Self::named_window)?;
        select.qualify = self.after("QUALIFY", Self::expr)?;
        if select.named_window.is_empty() {
            select.named_window = self.list_after("WINDOW", Self::named_window)?;
        }
        select.cluster_by = self.list_after("CLUSTER BY", Self::expr)?;
        select.distribute_by = self.list_after("DISTRIBUTE BY", Self::expr)?;
        select.sort_by = self.list_after("SORT BY", Self::sort_key)?;
        Ok(select)
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        let start = self.peek(0).span;
        if self.eat("( * )") {
            return Ok(SelectItem::Wildcard(node::wildcard_options(self.span_from(start), None)));
        }
        if let Some(qualifier) = self.wildcard()? {
            let options = node::wildcard_options(self.span_from(start), self.except()?);
            return Ok(match qualifier.is_empty() {
                true => SelectItem::Wildcard(options),
                false => SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(qualifier.into()),
                    options,
                ),
            });
        }
        let expr = self.expr()?;
        if self.sees("AS (") || self.sees("(") && self.key(2) == "," {
            self.eat("AS");
            return Ok(SelectItem::ExprWithAliases { expr, aliases: self.idents()? });
        }
        Ok(match self.alias()? {
            Some(alias) => SelectItem::ExprWithAlias { expr, alias },
            None => SelectItem::UnnamedExpr(expr),
        })
    }

    /// [`crate::syntax::excepted`] reads the names back.
    fn except(&mut self) -> Result<Option<ExceptSelectItem>> {
        if !self.sees("EXCEPT (") || self.is_subquery(self.at + 1) {
            return Ok(None);
        }
        self.skip(1);
        let mut names = self.paren_list(|parser| {
            let mut parts = parser.path()?;
            let name = Name::from(parts.as_slice());
            Ok(if parts.len() == 1 {
                parts.remove(0)
            } else {
                Ident::with_span(name.span, name.to_string())
            })
        })?;
        Ok(Some(ExceptSelectItem { first_element: names.remove(0), additional_elements: names }))
    }

    /// `AS name`, or a name that cannot be the start of the next clause.
    pub(super) fn alias(&mut self) -> Result<Option<Ident>> {
        let explicit = self.eat("AS");
        if explicit
            && words::is_clause(self.key(0))
            && !self.ends_name(1)
            && self.peek(1).kind != Kind::End
        {
            return Err(self.expected("a name"));
        }
        (explicit || self.sees_bare_alias()).then(|| self.ident()).transpose()
    }

    pub(super) fn sees_bare_alias(&self) -> bool {
        self.peek(0).is_name()
            && (!words::needs_as(self.key(0))
                || matches!(self.key(1), "," | "FROM")
                    && !words::starts_statement(self.key(0))
                    && !words::is_clause(self.key(0)))
    }

    fn group_by(&mut self) -> Result<GroupByExpr> {
        if self.key(0) == "ALL" && !matches!(self.key(1), "," | ".") {
            self.skip(1);
            return Ok(GroupByExpr::All(Vec::new()));
        }
        let keys = self.list(Self::grouping)?;
        let mut modifier = self.choose(&[
            ("WITH ROLLUP", GroupByWithModifier::Rollup),
            ("WITH CUBE", GroupByWithModifier::Cube),
        ]);
        if modifier.is_none() && self.sees("GROUPING SETS") {
            modifier = Some(GroupByWithModifier::GroupingSets(self.grouping()?));
        }
        Ok(GroupByExpr::Expressions(keys, modifier.into_iter().collect()))
    }

    fn grouping(&mut self) -> Result<Expr> {
        type Sets = fn(Vec<Vec<Expr>>) -> Expr;
        const KINDS: [(&str, Sets); 3] = [
            ("GROUPING SETS (", Expr::GroupingSets),
            ("ROLLUP (", Expr::Rollup),
            ("CUBE (", Expr::Cube),
        ];
        let Some(kind) = self.choose(&KINDS) else {
            return self.expr();
        };
        let sets = self.list(|parser| {
            if let Some((phrase, _)) = KINDS.iter().find(|(phrase, _)| parser.sees(phrase)) {
                return Err(parser
                    .unsupported(format_args!("`{phrase}..)` inside another grouping"))
                    .help("list the sets"));
            }
            let is_set = parser.sees("(") && matches!(parser.after_parens(parser.at), "," | ")");
            if is_set && !parser.sees_subquery() {
                parser.paren_list0(Self::expr)
            } else {
                Ok(vec![node::unwrapped(parser.expr()?)])
            }
        })?;
        self.expect(")")?;
        Ok(kind(sets))
    }

    fn named_window(&mut self) -> Result<NamedWindowDefinition> {
        let name = self.ident()?;
        self.expect("AS")?;
        let window = match self.window()? {
            WindowType::WindowSpec(spec) => NamedWindowExpr::WindowSpec(spec),
            WindowType::NamedWindow(other) => NamedWindowExpr::NamedWindow(other),
        };
        Ok(NamedWindowDefinition(name, window))
    }

    fn order_by(&mut self) -> Result<OrderBy> {
        let keys = self.list(Self::sort_key)?;
        let kind = match keys.as_slice() {
            [OrderByExpr { expr: Expr::Identifier(word), options, with_fill: _ }]
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("all") =>
            {
                OrderByKind::All(*options)
            }
            _ => OrderByKind::Expressions(keys),
        };
        Ok(OrderBy { kind, interpolate: None })
    }

    pub(super) fn sort_key(&mut self) -> Result<OrderByExpr> {
        let expr = self.expr()?;
        let asc = self.choose(&[("ASC", true), ("DESC", false)]);
        let nulls_first = self.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]);
        Ok(OrderByExpr { expr, options: OrderByOptions { asc, nulls_first }, with_fill: None })
    }
}

fn unnamed(value: Expr) -> Expr {
    match value {
        Expr::Named { expr, name: _ } => *expr,
        other => other,
    }
}

fn set_operation(
    left: SetExpr,
    op: SetOperator,
    set_quantifier: SetQuantifier,
    right: SetExpr,
) -> SetExpr {
    SetExpr::SetOperation { left: Box::new(left), op, set_quantifier, right: Box::new(right) }
}
