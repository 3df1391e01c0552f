//! LIKE and ILIKE.

use datafusion::logical_expr::{Expr, Like};

use super::mismatch;
use crate::diagnostic::Result;
use crate::spark::kernel::Rows;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone, can_store, coerce};
use crate::types::STRING;

pub fn like(
    value: Typed,
    pattern: Typed,
    escape: Option<char>,
    ignore_case: bool,
    zone: Zone,
) -> Result<Typed> {
    if !can_store(&value.ty, &STRING) || !can_store(&pattern.ty, &STRING) {
        return Err(mismatch("LIKE", &[&value, &pattern]));
    }
    let text = |operand| {
        let text = coerce(operand, &STRING, zone)?;
        let lower = |text| {
            Rows::of(STRING).call("lower", vec![text], |row| Ok(row.str(0).to_lowercase().into()))
        };
        Result::<_>::Ok(if ignore_case { lower(text) } else { text })
    };
    let escape = escape.unwrap_or('\\');
    let pattern = Rows::of(STRING).call(
        &format!("like_pattern_{escape}"),
        vec![text(pattern)?],
        move |row| Ok(with_backslashes(row.str(0), escape)?.into()),
    );
    // A constant pattern that is malformed is an error whatever the rows.
    let pattern = pattern.constant()?.map_or(pattern, Typed::literal);
    let like = Like::new(false, Box::new(text(value)?.expr), Box::new(pattern.expr), None, false);
    Ok(Typed::boolean(Expr::Like(like)))
}

/// Checks a pattern, and gives it the one escape character that Arrow knows.
fn with_backslashes(pattern: &str, escape: char) -> Result<String> {
    let mut result = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(mut c) = chars.next() {
        let escaped = c == escape;
        if escaped {
            c = chars
                .next()
                .filter(|&next| matches!(next, '%' | '_') || next == escape)
                .ok_or_else(|| {
                    invalid(format!(
                        "in the LIKE pattern {}, {escape} has nothing to escape",
                        quoted(pattern)
                    ))
                    .help(format!("it may come only before %, _ or another {escape}"))
                })?;
        }
        if c == '\\' || escaped && matches!(c, '%' | '_') {
            result.push('\\');
        }
        result.push(c);
    }
    Ok(result)
}
