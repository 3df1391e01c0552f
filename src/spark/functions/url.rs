//! The parts of a URL, as Java's `URI` finds them: nothing is decoded or normalised.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Function, function};
use crate::diagnostic::Result;
use crate::spark::kernel::{Cell, Row, Value};
use crate::spark::value::{invalid, quoted};
use crate::types::STRING;

pub const FUNCTIONS: &[Function] =
    &[function("parse_url try_parse_url", "url STRING, part STRING, [key STRING]", |call| {
        call.borrowing(STRING, parse_url)
    })];

static URL: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let plain = |but: &str| format!(r#"(?:[^\s\p{{Cc}}"<>\\^`{{|}}%#{but}]|%[[:xdigit:]]{{2}})"#);
    let (any, in_path, in_authority) = (plain(""), plain(r"?\[\]"), plain("/?"));
    let label = "[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?";
    let top = "[[:alpha:]](?:[[:alnum:]-]*[[:alnum:]])?";
    let host = format!(
        r"(?:{label}\.)+{top}\.?|{label}|[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}|\[[[:xdigit:]:.]+\]"
    );
    let server = format!("(?:(?<USERINFO>{}*)@)?(?<HOST>{host})(?::[0-9]*)?", plain("/?@"));
    let hierarchy = format!(
        r"(?://(?<AUTHORITY>{server}|{in_authority}+)?)?(?<FILE>(?<PATH>(?:/{in_path}*)?)(?:\?(?<QUERY>{any}*))?)"
    );
    let relative =
        format!(r"(?<file>(?<path>{}+(?:/{in_path}*)?)(?:\?(?<query>{any}*))?)", plain(r"/:?\[\]"));
    let scheme = "[[:alpha:]][[:alnum:]+.-]*";
    Regex::new(&format!(
        "^(?:(?:(?<PROTOCOL>{scheme}):)?{hierarchy}|(?<protocol>{scheme}):{any}+|{relative})(?:#(?<REF>{any}*))?$"
    ))
});

fn parse_url(row: Row) -> Result<Value> {
    let (url, part, key) = (row.str(0), row.str(1), row.optional(2).map(Cell::str));
    if key.is_some() && part != "QUERY" {
        return Ok(Value::Null);
    }
    let parts: Captures = (URL.as_ref().ok().and_then(|pattern| pattern.captures(url)))
        .ok_or_else(|| {
            invalid(format!("{} is not a URL", quoted(url)))
                .help("try_parse_url gives NULL instead")
        })?;
    // A URL with no `//` has its parts in the groups with lower-case names.
    let found = parts.name(part).or_else(|| parts.name(&part.to_lowercase()));
    let found = found.filter(|_| part == part.to_uppercase()).map(|found| found.as_str());
    Ok(match key {
        Some(key) => found.and_then(|query| {
            query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
        }),
        None => found,
    }
    .into())
}
