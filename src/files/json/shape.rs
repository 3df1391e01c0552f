//! The type of JSON values, as it widens with each one seen.

use arrow::datatypes::DataType;

use super::cursor::{Cursor, Literal, Parsed, Token};
use super::keys::Keys;
use crate::files::Names;
use crate::files::infer::Kind;
use crate::files::options::Options;
use crate::types::{array_of, struct_of};

/// Past this many, an object's keys are data and not the names of fields, so it stays text.
const MAX_FIELDS: usize = 1000;
pub const MAX_COLUMNS: usize = 10_000;

#[derive(Debug)]
pub enum Shape {
    Atom(Kind),
    Array(Box<Shape>),
    Object(Fields),
}

pub type Fields = Keys<Shape>;

impl Shape {
    const NOTHING: Self = Self::Atom(Kind::Nothing);
    /// Values of different shapes are kept as their JSON text.
    pub const TEXT: Self = Self::Atom(Kind::Text);

    fn see(&mut self, cursor: &mut Cursor, options: &Options) -> Parsed<()> {
        let token = cursor.token()?;
        match (&*self, &token) {
            (Self::Atom(Kind::Nothing), Token::Array) => *self = Self::Array(Self::NOTHING.into()),
            (Self::Atom(Kind::Nothing), Token::Object) => *self = Self::Object(Fields::default()),
            _ => {}
        }
        match (self, token) {
            (_, Token::Null) => {}
            (Self::Array(element), Token::Array) => {
                while cursor.element()? {
                    element.see(cursor, options)?;
                }
            }
            (Self::Object(fields), Token::Object) => fields.see(cursor, options, None)?,
            (shape, token @ (Token::Array | Token::Object)) => {
                *shape = Self::TEXT;
                cursor.skip_rest(&token)?;
            }
            (Self::Atom(Kind::Text), _) => {}
            (Self::Atom(kind), token) => {
                *kind = kind.join(atom(&token, options), &options.spelling)
            }
            (shape, _) => *shape = Self::TEXT,
        }
        Ok(())
    }

    fn join(&mut self, other: Self, options: &Options) {
        match (&mut *self, other) {
            (_, Self::Atom(Kind::Nothing)) => {}
            (shape @ Self::Atom(Kind::Nothing), other) => *shape = other,
            (Self::Atom(kind), Self::Atom(other)) => *kind = kind.join(other, &options.spelling),
            (Self::Array(element), Self::Array(other)) => element.join(*other, options),
            (Self::Object(fields), Self::Object(other)) => fields.join(other, options),
            (shape, _) => *shape = Self::TEXT,
        }
        if matches!(self, Self::Object(fields) if fields.count() > MAX_FIELDS) {
            *self = Self::TEXT;
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Atom(kind) => kind.data_type(),
            Self::Array(element) => array_of(element.data_type()),
            // No file format can store a struct without fields.
            Self::Object(fields) if !(1..=MAX_FIELDS).contains(&fields.count()) => {
                Kind::Text.data_type()
            }
            Self::Object(fields) => struct_of(fields.columns()),
        }
    }
}

/// Whether it is clear at a glance that a value needs no wider kind.
#[inline(always)]
fn holds(kind: Kind, text: &str, literal: Literal) -> bool {
    match (kind, literal) {
        (Kind::Text, _) => true,
        (Kind::BigInt, Literal::Whole) => text.len() <= 18,
        (Kind::Double, Literal::Whole | Literal::Fraction) => text.len() <= 38,
        _ => false,
    }
}

fn atom(token: &Token, options: &Options) -> Kind {
    match token {
        _ if options.primitives_as_string => Kind::Text,
        Token::Bool(_) => Kind::Boolean,
        Token::Number(text) => {
            Kind::of_number(text).map_or(Kind::Text, |kind| kind.max(Kind::BigInt))
        }
        Token::Text(text) if options.infer_timestamps => {
            options.spelling.timestamp(text, true).map_or(Kind::Text, |_| Kind::Timestamp)
        }
        _ => Kind::Text,
    }
}

impl Fields {
    /// Takes in an object that has just opened. The keys in `typed` need no shape.
    #[inline]
    pub fn see(
        &mut self,
        cursor: &mut Cursor,
        options: &Options,
        typed: Option<&Names>,
    ) -> Parsed<()> {
        let new = |key: &str| {
            let is_typed = typed.is_some_and(|typed| typed.find(key).is_some());
            if is_typed || options.infer_types == Some(false) {
                Shape::TEXT
            } else {
                Shape::NOTHING
            }
        };
        let mut guess = 0;
        while let Some(key) = self.next(cursor, guess, new)? {
            guess = key + 1;
            match (&mut self.values[key], cursor.plain()) {
                (Shape::Atom(kind), Some((text, literal, end))) if holds(*kind, text, literal) => {
                    cursor.at = end
                }
                (shape, _) => shape.see(cursor, options)?,
            }
        }
        Ok(())
    }

    pub fn join(&mut self, other: Self, options: &Options) {
        for (name, shape) in other.names.all().iter().zip(other.values) {
            let key = self.position(name, |_| Shape::NOTHING);
            self.values[key].join(shape, options);
        }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// In the order of their names, as Spark has them.
    pub fn columns(&self) -> Vec<(String, DataType)> {
        let types = self.values.iter().map(Shape::data_type);
        let mut columns: Vec<_> = self.names.all().iter().cloned().zip(types).collect();
        columns.sort();
        columns
    }
}
