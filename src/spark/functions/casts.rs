//! Casts that are written as functions.

use arrow::datatypes::DataType::{self, *};

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::{CastMode, Typed, written_cast};
use crate::types::{STRING, timestamp};

pub const FUNCTIONS: &[Function] = &[
    function("boolean", "value", |call| to(call, Boolean)),
    function("tinyint", "value", |call| to(call, Int8)),
    function("smallint", "value", |call| to(call, Int16)),
    function("int", "value", |call| to(call, Int32)),
    function("bigint", "value", |call| to(call, Int64)),
    function("float", "value", |call| to(call, Float32)),
    function("double", "value", |call| to(call, Float64)),
    function("decimal", "value", |call| to(call, Decimal128(10, 0))),
    function("string", "value", |call| to(call, STRING)),
    function("binary", "value", |call| to(call, Binary)),
    function("date", "value", |call| to(call, Date32)),
    function("timestamp", "value", |call| to(call, timestamp())),
];

fn to(mut call: Call, ty: DataType) -> Result<Typed> {
    written_cast(call.args.remove(0), &ty, CastMode::Ansi, call.env)
}
