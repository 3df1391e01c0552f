//! Members of a JSON text by name: `payload:a.b[0]`, and the columns of `json_tuple`.

use crate::diagnostic::{Diagnostic, Result};
use crate::spark::functions::check_args;
use crate::spark::kernel::Rows;
use crate::spark::value::json::Json;
use crate::spark::{Typed, Zone};
use crate::types::{STRING, same_name};

/// A step of the path in `payload:a['b'][0]`.
#[derive(Debug, Clone, PartialEq)]
pub enum PathStep {
    /// A key in brackets is `exact`. One after a dot is found in any case.
    Key {
        name: String,
        exact: bool,
    },
    Index(usize),
    /// `[*]`
    Each,
}

/// `value:path`: a string's own text, any other value as JSON, or NULL.
pub fn json_path(value: Typed, steps: Vec<PathStep>, zone: Zone) -> Result<Typed> {
    let runs = steps.chunk_by(|a, b| a == b).filter(|run| run[0] == PathStep::Each);
    if runs.count() > 1 {
        return Err(Diagnostic::unsupported("`[*]` in two places of a JSON path")
            .help("read the arrays with from_json, and flatten them"));
    }
    let args = check_args(":", "json STRING", vec![value], zone)?;
    Ok(Rows::of(STRING).call(&format!("json_path{steps:?}"), args, move |row| {
        let found = Json::parse(row.str(0)).and_then(|json| follow(json, &steps));
        Ok(found.map(|json| json.to_text()).into())
    }))
}

/// The value of one key of a JSON object.
pub fn member(json: Typed, key: Typed) -> Typed {
    Rows::of(STRING).call("json_member", vec![json, key], |row| {
        let step = PathStep::Key { name: row.str(1).into(), exact: true };
        let found = Json::parse(row.str(0)).and_then(|json| follow(json, &[step]));
        Ok(found.map(|json| json.to_text()).into())
    })
}

fn follow<'a>(json: Json<'a>, steps: &[PathStep]) -> Option<Json<'a>> {
    let present = |json: &Json| !matches!(json, Json::Null);
    match (json, steps) {
        (json, []) => Some(json).filter(present),
        (Json::Array(items), [PathStep::Index(index), rest @ ..]) => {
            follow(items.into_iter().nth(*index)?, rest)
        }
        (Json::Array(items), [PathStep::Each, PathStep::Each, ..]) => {
            let flattened = items.into_iter().flat_map(|item| match item {
                Json::Array(inner) => inner,
                other => vec![other],
            });
            follow(Json::Array(flattened.collect()), &steps[1..])
        }
        // An element that lacks the rest of the path keeps its place.
        (Json::Array(items), [PathStep::Each, rest @ ..]) => {
            let found = items.into_iter().map(|item| follow(item, rest).unwrap_or(Json::Null));
            Some(Json::Array(found.collect()))
        }
        (Json::Object(members), [PathStep::Key { name, exact }, rest @ ..]) => {
            let named = members.into_iter().filter(|(key, value)| {
                present(value) && (key == name || !exact && same_name(key, name))
            });
            follow(named.max_by_key(|(key, _)| key == name)?.1, rest)
        }
        _ => None,
    }
}
