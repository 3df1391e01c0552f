//! Bits, and numbers in other bases.

use arrow::datatypes::DataType::{Boolean, Int8, Int32, Int64};

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::kernel::{Row, out_of_range};

use crate::spark::value::{invalid, quoted};
use crate::types::STRING;

pub const FUNCTIONS: &[Function] = &[
    function("shiftleft", "n, bits INT", |call| shifted(call, Shift::Left)),
    function("shiftright", "n, bits INT", |call| shifted(call, Shift::Right)),
    function("shiftrightunsigned", "n, bits INT", |call| shifted(call, Shift::RightUnsigned)),
    function("bit_count", "n", |call| {
        if call.args[0].ty != Boolean {
            width(&call)?;
        }
        // Spark counts the bits of a BIGINT, whatever the type.
        call.strict(Int32, |row| Ok(row.long(0).count_ones()))
    }),
    function("bit_get getbit", "n, position INT", |call| {
        let width = width(&call)?;
        call.strict(Int8, move |row| match row.long(1) {
            position if (0..width).contains(&position) => Ok(row.long(0) >> position & 1),
            position => Err(invalid(format!("a number of {width} bits has no bit {position}"))),
        })
    }),
    function("bin", "n BIGINT", |call| call.strict(STRING, |row| Ok(format!("{:b}", row.long(0))))),
    function("conv", "number STRING, from_base INT, to_base INT", |call| {
        call.strict(STRING, convert_base)
    }),
];

#[derive(Clone, Copy)]
enum Shift {
    Left,
    Right,
    RightUnsigned,
}

/// As in Java, the distance wraps around at the width of an INT or a BIGINT.
fn shifted(mut call: Call, direction: Shift) -> Result<Typed> {
    let wide = call.args[0].ty == Int64;
    let ty = if wide { Int64 } else { Int32 };
    call.cast(0, &ty)?;
    call.strict(ty, move |row| {
        let (value, distance) = (row.long(0), row.long(1) as u32 & if wide { 63 } else { 31 });
        let shifted = match direction {
            Shift::Left => value << distance,
            Shift::Right => value >> distance,
            Shift::RightUnsigned if wide => (value as u64 >> distance) as i64,
            Shift::RightUnsigned => (value as u32 >> distance).into(),
        };
        Ok(if wide { shifted } else { i64::from(shifted as i32) })
    })
}

/// The number of bits in the first argument.
fn width(call: &Call) -> Result<i64> {
    match &call.args[0].ty {
        ty if ty.is_integer() || ty.is_null() => Ok(8 * ty.primitive_width().unwrap_or(4) as i64),
        _ => Err(call.wrong_type(0, "an integer")),
    }
}

/// The number is 64 bits without a sign, unless the target base is negative. It ends at the first
/// character that is no digit.
fn convert_base(row: Row) -> Result<Option<String>> {
    let (text, from, to) = (row.str(0).trim_matches(' '), row.long(1), row.long(2));
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(None);
    }
    let minus = text.starts_with('-');
    let mut digits = text[usize::from(minus)..].chars().map_while(|c| c.to_digit(from as u32));
    let size = digits
        .try_fold(0_u64, |size, digit| size.checked_mul(from as u64)?.checked_add(digit.into()));
    let size = size.ok_or_else(|| out_of_range(quoted(text), &Int64))?;
    let top_bit = size > i64::MAX as u64;
    let (negative, mut rest) = match (to > 0, minus, top_bit) {
        (true, true, true) => (false, u64::MAX),
        (true, true, false) => (false, size.wrapping_neg()),
        (false, _, true) => (true, size.wrapping_neg()),
        _ => (minus && to < 0, size),
    };
    let mut backwards = Vec::new();
    while rest > 0 || backwards.is_empty() {
        backwards.extend(char::from_digit((rest % to.unsigned_abs()) as u32, 36));
        rest /= to.unsigned_abs();
    }
    backwards.extend(negative.then_some('-'));
    Ok(Some(backwards.iter().rev().map(char::to_ascii_uppercase).collect()))
}
