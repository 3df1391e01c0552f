//! Members of a JSON text by name: `payload:a.b[0]`, and the columns of `json_tuple`.

use crate::diagnostic::Result;
use crate::spark::functions::check_args;
use crate::spark::kernel::Rows;
use crate::spark::value::json::Json;
use crate::spark::{Typed, Zone};
use crate::types::{STRING, same_name};

/// A step of the path in `payload:a['b'][0]`.
#[derive(Debug, Clone)]
pub enum PathStep {
    /// A key in brackets is `exact`. One after a dot is found in any case.
    Key {
        name: String,
        exact: bool,
    },
    Index(usize),
}

/// `value:path`: a string's own text, any other value as JSON, or NULL.
pub fn json_path(value: Typed, steps: Vec<PathStep>, zone: Zone) -> Result<Typed> {
    let args = check_args(":", "json STRING", vec![value], zone)?;
    Ok(Rows::of(STRING).call(&format!("json_path{steps:?}"), args, move |row| {
        let found = Json::parse(row.str(0)).and_then(|json| steps.iter().try_fold(json, follow));
        Ok(found.map(|json| json.to_text()).into())
    }))
}

/// The value of one key of a JSON object.
pub fn member(json: Typed, key: Typed) -> Typed {
    Rows::of(STRING).call("json_member", vec![json, key], |row| {
        let step = PathStep::Key { name: row.str(1).into(), exact: true };
        let found = Json::parse(row.str(0)).and_then(|json| follow(json, &step));
        Ok(found.map(|json| json.to_text()).into())
    })
}

fn follow<'a>(json: Json<'a>, step: &PathStep) -> Option<Json<'a>> {
    let present = |json: &Json| !matches!(json, Json::Null);
    match (json, step) {
        (Json::Array(items), PathStep::Index(index)) => {
            items.into_iter().nth(*index).filter(present)
        }
        (Json::Object(members), PathStep::Key { name, exact }) => members
            .into_iter()
            .filter(|(key, value)| {
                present(value) && (key == name || !exact && same_name(key, name))
            })
            .max_by_key(|(key, _)| key == name)
            .map(|(_, value)| value),
        _ => None,
    }
}
