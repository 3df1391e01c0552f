//! Between characters, bytes and their encodings.

use arrow::datatypes::DataType::{Binary, Int32, Int64};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Function, conditional, function};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::literal::decode_hex;
use crate::spark::value::{invalid, quoted};
use crate::types::STRING;

pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What a web form escapes, but for the space, which becomes `+`.
const FORM: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');

pub const FUNCTIONS: &[Function] = &[
    function("ascii", "str STRING", |call| {
        call.strict(Int32, |row| Ok(row.str(0).chars().next().map_or(0, u32::from)))
    }),
    function("chr char", "code BIGINT", |call| {
        call.strict(STRING, |row| {
            Ok(String::from_iter((row.long(0) >= 0).then_some(char::from(row.long(0) as u8))))
        })
    }),
    function("hex", "number_or_bytes", |mut call| {
        if call.args[0].ty.is_numeric() {
            call.cast(0, &Int64)?;
            return call.strict(STRING, |row| Ok(format!("{:X}", row.long(0))));
        }
        super::text::text_or_bytes(&mut call, 0)?;
        call.strict(STRING, |row| Ok(hex::encode_upper(row.arg(0).bytes())))
    }),
    function("unhex", "digits STRING", |call| {
        call.strict(Binary, |row| Ok(decode_hex(row.str(0))))
    }),
    function("base64", "bytes BINARY", |call| {
        // Lines of 76 characters, as in mail.
        call.strict(STRING, |row| {
            Ok(itertools::join(
                row.arg(0).bytes().chunks(57).map(|line| BASE64.encode(line)),
                "\r\n",
            ))
        })
    }),
    function("unbase64", "str STRING", |call| call.strict(Binary, |row| unbase64(row.str(0)))),
    function("to_binary try_to_binary", "str STRING, [format STRING]", to_binary),
    function("encode", "str STRING, charset STRING", |call| {
        call.prepared(Binary, 1, Charset::named, |row, charset| {
            Ok(charset.encode(row.str(0))?.into())
        })
    }),
    function("decode", "bytes_or_value, charset_or_search, [result], ...", |mut call| {
        if call.args.len() > 2 {
            return conditional::decode(call);
        }
        call.cast(0, &Binary)?;
        call.cast(1, &STRING)?;
        call.prepared(STRING, 1, Charset::named, |row, charset| {
            Ok(charset.decode(row.arg(0).bytes())?.into())
        })
    }),
    function("url_encode", "str STRING", |call| {
        call.strict(STRING, |row| {
            Ok(utf8_percent_encode(row.str(0), FORM).to_string().replace(' ', "+"))
        })
    }),
    function("url_decode try_url_decode", "str STRING", |call| {
        call.strict(STRING, |row| url_decode(row.str(0)))
    }),
];

/// Characters outside the alphabet are skipped.
fn unbase64(text: &str) -> Result<Vec<u8>> {
    let kept: Vec<_> =
        text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).collect();
    BASE64.decode(kept).map_err(|_| invalid(format!("{} is not base64", quoted(text))))
}

fn to_binary(call: Call) -> Result<Typed> {
    let format = if call.args.len() > 1 { call.constant_text(1)? } else { None };
    let format = format.map_or("hex".into(), |format| format.to_lowercase());
    let decode: fn(&str) -> Option<Vec<u8>> = match format.as_str() {
        "hex" => decode_hex,
        "utf-8" | "utf8" => |text| Some(text.into()),
        "base64" => |text| BASE64.decode(text.split_whitespace().collect::<String>()).ok(),
        _ if call.is_try() => |_| None,
        _ => return Err(call.wrong_type(1, "'hex', 'base64' or 'utf-8'")),
    };
    call.strict(Binary, move |row| {
        decode(row.str(0)).ok_or_else(|| invalid(format!("{} is not {format}", quoted(row.str(0)))))
    })
}

fn url_decode(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(invalid(format!("in {}, a % is not followed by two hex digits", quoted(text))));
    }
    Ok(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned())
}

enum Charset {
    Utf8,
    /// One byte for each character up to this one.
    Bytes(char),
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
}

impl Charset {
    fn named(name: &str) -> Result<Self> {
        Ok(match name.to_uppercase().as_str() {
            "UTF-8" => Charset::Utf8,
            "US-ASCII" => Charset::Bytes('\x7f'),
            "ISO-8859-1" => Charset::Bytes('\u{ff}'),
            "UTF-16" => Charset::Utf16 { big_endian: true, marked: true },
            "UTF-16BE" => Charset::Utf16 { big_endian: true, marked: false },
            "UTF-16LE" => Charset::Utf16 { big_endian: false, marked: false },
            _ => {
                return Err(invalid(format!(
                    "writ does not know the character set {}",
                    quoted(name)
                ))
                .help("it knows UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE and UTF-16LE"));
            }
        })
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let bytes = match *self {
            Charset::Utf8 => Some(text.into()),
            Charset::Bytes(last) => text.chars().map(|c| (c <= last).then_some(c as u8)).collect(),
            Charset::Utf16 { big_endian, marked } => {
                let units = (marked && !text.is_empty())
                    .then_some(0xFEFF)
                    .into_iter()
                    .chain(text.encode_utf16());
                Some(
                    units
                        .flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes })
                        .collect(),
                )
            }
        };
        bytes.ok_or_else(|| {
            invalid(format!("{} has a character that the character set lacks", quoted(text)))
        })
    }

    fn decode(&self, bytes: &[u8]) -> Result<String> {
        let text = match (self, bytes) {
            (Charset::Utf8, _) => String::from_utf8(bytes.to_vec()).ok(),
            (Charset::Bytes(last), _) => {
                bytes.iter().map(|&byte| Some(char::from(byte)).filter(|c| c <= last)).collect()
            }
            (
                Charset::Utf16 { marked: true, .. },
                [first @ 0xFE, 0xFF, rest @ ..] | [first @ 0xFF, 0xFE, rest @ ..],
            ) => {
                return Charset::Utf16 { big_endian: *first == 0xFE, marked: false }.decode(rest);
            }
            (Charset::Utf16 { big_endian, .. }, _) => {
                let (pairs, odd) = bytes.as_chunks::<2>();
                let units = pairs.iter().copied().map(if *big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                });
                char::decode_utf16(units)
                    .map(Result::ok)
                    .collect::<Option<_>>()
                    .filter(|_| odd.is_empty())
            }
        };
        text.ok_or_else(|| {
            invalid(format!(
                "X{} is not text in that character set",
                quoted(&hex::encode_upper(bytes))
            ))
        })
    }
}
