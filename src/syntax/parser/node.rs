//! Nodes of sqlparser's tree, with the fields that only other dialects use left empty.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::*;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

/// The tree keeps some tokens for their spans alone.
pub(super) fn token(span: Span) -> AttachedToken {
    AttachedToken(TokenWithSpan::new(Token::EOF, span))
}

pub(super) fn string(text: impl Into<String>, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text.into()).with_span(span))
}

pub(super) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

pub(super) fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(expr) }
}

/// Joins the operands of an associative operator, in order, into a tree of logarithmic height.
pub(super) fn balanced<T>(first: T, mut rest: Vec<T>, join: &impl Fn(T, T) -> T) -> T {
    let mut right = rest.split_off(rest.len() / 2).into_iter();
    match right.next() {
        Some(second) => join(balanced(first, rest, join), balanced(second, right.collect(), join)),
        None => first,
    }
}

/// The height that [`balanced`] adds for this many operators.
pub(super) fn balanced_height(operators: usize) -> usize {
    operators.checked_ilog2().map_or(0, |log| log as usize + 1)
}

pub(super) fn function(name: Vec<Ident>, args: FunctionArguments) -> Function {
    Function {
        name: name.into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    }
}

pub(super) fn arguments(
    args: Vec<FunctionArg>,
    duplicate_treatment: Option<DuplicateTreatment>,
) -> FunctionArguments {
    FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses: Vec::new() })
}

pub(super) fn unnamed(expr: Expr) -> FunctionArg {
    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))
}

pub(super) fn named(name: Ident, expr: Expr) -> FunctionArg {
    FunctionArg::Named {
        name,
        arg: FunctionArgExpr::Expr(expr),
        operator: FunctionArgOperator::RightArrow,
    }
}

pub(super) fn call(name: &str, span: Span, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments(args.into_iter().map(unnamed).collect(), None);
    Expr::Function(function(vec![Ident::with_span(span, name)], args))
}

pub(super) fn table(
    name: Vec<Ident>,
    args: Option<Vec<FunctionArg>>,
    version: Option<TableVersion>,
    sample: Option<TableSampleKind>,
    alias: Option<TableAlias>,
) -> TableFactor {
    TableFactor::Table {
        name: name.into(),
        alias,
        args: args.map(|args| TableFunctionArgs { args, settings: None }),
        with_hints: Vec::new(),
        version,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample,
        index_hints: Vec::new(),
    }
}

pub(super) fn alias(name: Ident, columns: Vec<Ident>, explicit: bool) -> TableAlias {
    let columns =
        columns.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
    TableAlias { explicit, name, columns, at: None }
}

pub fn select(span: Span, projection: Vec<SelectItem>, from: Vec<TableWithJoins>) -> Box<Select> {
    Box::new(Select {
        select_token: token(span),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection,
        exclude: None,
        into: None,
        from,
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: true,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    })
}

pub(super) fn wildcard_options(
    span: Span,
    opt_except: Option<ExceptSelectItem>,
) -> WildcardAdditionalOptions {
    WildcardAdditionalOptions { wildcard_token: token(span), opt_except, ..Default::default() }
}

/// `SELECT projection FROM relation`, where no projection is `*`.
pub(super) fn select_from(
    span: Span,
    projection: Option<Vec<SelectItem>>,
    relation: TableFactor,
) -> SetExpr {
    let projection =
        projection.unwrap_or_else(|| vec![SelectItem::Wildcard(wildcard_options(span, None))]);
    SetExpr::Select(select(span, projection, vec![TableWithJoins { relation, joins: Vec::new() }]))
}

pub(super) fn query(body: SetExpr) -> Box<Query> {
    Box::new(Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    })
}

/// `SELECT value`.
pub fn select_of(value: Expr) -> Box<Query> {
    query(SetExpr::Select(select(Span::empty(), vec![SelectItem::UnnamedExpr(value)], Vec::new())))
}

/// A subquery without its spare parentheses, for a place where printing adds a pair.
pub(super) fn unwrapped(value: Expr) -> Expr {
    match value {
        Expr::Subquery(outer)
            if outer.with.is_none() && outer.order_by.is_none() && outer.limit_clause.is_none() =>
        {
            match *outer.body {
                SetExpr::Query(inner) => unwrapped(Expr::Subquery(inner)),
                body => Expr::Subquery(query(body)),
            }
        }
        other => other,
    }
}

/// `read_files(path, format => .., ..)`.
pub(super) fn read_files(
    path: &str,
    format: &str,
    options: &[(String, String)],
    span: Span,
) -> TableFactor {
    let options = options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let options = [("format", format)]
        .into_iter()
        .chain(options)
        .map(|(key, value)| named(Ident::with_quote('`', key), string(value.to_owned(), span)));
    let args = std::iter::once(unnamed(string(path.to_owned(), span))).chain(options).collect();
    table(vec![Ident::with_span(span, "read_files")], Some(args), None, None, None)
}
