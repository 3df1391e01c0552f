//! Hashes and checksums.

use arrow::datatypes::DataType::{self, *};
use sha2::Digest;

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::coercion::holds;
use crate::spark::kernel::Cell;
use crate::types::{IntervalType, STRING};

pub const FUNCTIONS: &[Function] = &[
    function("md5", "bytes BINARY", |call| {
        call.strict(STRING, |row| Ok(digest::<md5::Md5>(row.arg(0))))
    }),
    function("sha1 sha", "bytes BINARY", |call| {
        call.strict(STRING, |row| Ok(digest::<sha1::Sha1>(row.arg(0))))
    }),
    function("sha2", "bytes BINARY, bits INT", |call| {
        call.strict(STRING, |row| {
            Ok(match row.long(1) {
                224 => Some(digest::<sha2::Sha224>(row.arg(0))),
                0 | 256 => Some(digest::<sha2::Sha256>(row.arg(0))),
                384 => Some(digest::<sha2::Sha384>(row.arg(0))),
                512 => Some(digest::<sha2::Sha512>(row.arg(0))),
                _ => None,
            })
        })
    }),
    function("crc32", "bytes BINARY", |call| {
        call.strict(Int64, |row| Ok(crc32fast::hash(row.arg(0).bytes())))
    }),
    function("hash", "value, ...", |call| {
        chain(call, Int32, |bytes, seed| (murmur3(bytes, seed as u32) as i32).into())
    }),
    function("xxhash64", "value, ...", |call| {
        chain(call, Int64, |bytes, seed| twox_hash::XxHash64::oneshot(seed as u64, bytes) as i64)
    }),
];

fn digest<D: Digest>(value: Cell) -> String {
    hex::encode(D::digest(value.bytes()))
}

type Hasher = fn(&[u8], i64) -> i64;

/// Each value's hash is the seed of the next.
fn chain(call: Call, ty: DataType, hasher: Hasher) -> Result<Typed> {
    if let Some(index) =
        call.args.iter().position(|arg| holds(&arg.ty, &|ty| matches!(ty, Map(..))))
    {
        return Err(call.wrong_type(index, "of a type with no MAP in it"));
    }
    call.with_nulls(ty, move |row| {
        Ok(row.args().fold(42, |seed, value| hash(value, seed, hasher)).into())
    })
}

/// Hashes a value as the bytes that Spark keeps it in.
fn hash(value: Cell, seed: i64, hasher: Hasher) -> i64 {
    let int = |value: i64| hasher(&(value as i32).to_le_bytes(), seed);
    let long = |value: i64| hasher(&value.to_le_bytes(), seed);
    match value.ty() {
        _ if value.is_null() => seed,
        Utf8View | Binary => hasher(value.bytes(), seed),
        Int64 | Timestamp(..) => long(value.long()),
        Float32 => int((value.canonical() as f32).to_bits().into()),
        Float64 => long(value.canonical().to_bits() as i64),
        Decimal128(..=18, _) => long(value.decimal().unscaled as i64),
        Decimal128(..) => {
            let unscaled = value.decimal().unscaled;
            let sign_bits = unscaled.leading_zeros().max(unscaled.leading_ones());
            hasher(&unscaled.to_be_bytes()[(sign_bits as usize - 1) / 8..], seed)
        }
        List(_) => value.items().fold(seed, |seed, item| hash(item, seed, hasher)),
        ty @ Struct(fields) => match IntervalType::from_arrow(ty) {
            Some(interval) if interval.counts_months() => int(value.long()),
            Some(_) => long(value.long()),
            None => (0..fields.len())
                .fold(seed, |seed, position| hash(value.field(position), seed, hasher)),
        },
        _ => int(value.long()),
    }
}

/// Spark's 32-bit MurmurHash3. Unlike the standard one, it takes each of the last bytes as a whole word.
pub(super) fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|&byte| byte as i8 as u32));
    let mixed = words.fold(seed, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
