//! Functions of the session: who runs the statement, where and when.

use datafusion::common::ScalarValue;

use super::{Function, function};
use crate::spark::value::calendar;
use crate::spark::{Typed, Zone};
use crate::types::same_name;

/// What a statement's expressions may know of their session.
#[derive(Debug, Clone)]
pub struct Env {
    pub zone: Zone,
    /// The statement's start, in microseconds since 1970.
    pub now: i64,
    pub user: String,
    pub groups: Vec<String>,
    pub catalog: String,
    pub schema: String,
}

impl Default for Env {
    fn default() -> Self {
        Self {
            zone: Zone::UTC,
            now: chrono::Utc::now().timestamp_micros(),
            user: String::new(),
            groups: Vec::new(),
            catalog: "main".into(),
            schema: "default".into(),
        }
    }
}

pub const FUNCTIONS: &[Function] = &[
    function("current_timestamp now getdate", "", |call| {
        Ok(Typed::literal(ScalarValue::TimestampMicrosecond(
            Some(call.env.now),
            Some("UTC".into()),
        )))
    }),
    function("localtimestamp", "", |call| {
        Ok(Typed::literal(ScalarValue::TimestampMicrosecond(
            Some(call.env.zone.local(call.env.now)?),
            None,
        )))
    }),
    function("current_date curdate", "", |call| {
        let (today, _) = calendar::split(call.env.zone.local(call.env.now)?);
        Ok(Typed::literal(ScalarValue::Date32(Some(today as i32))))
    }),
    function("current_timezone", "", |call| Ok(Typed::string(&call.env.zone.to_string()))),
    function("current_user session_user user", "", |call| Ok(Typed::string(&call.env.user))),
    function("current_catalog", "", |call| Ok(Typed::string(&call.env.catalog))),
    function("current_schema current_database", "", |call| Ok(Typed::string(&call.env.schema))),
    function("is_account_group_member is_member", "group STRING", |call| {
        let groups = call.env.groups.clone();
        call.strict(arrow::datatypes::DataType::Boolean, move |row| {
            Ok(groups.iter().any(|group| same_name(group, row.str(0))))
        })
    }),
];
