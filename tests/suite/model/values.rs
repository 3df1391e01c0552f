//! The model's rows and conditions: how to make them at random, write them as SQL, and evaluate them.

use itertools::Itertools;
use rand::prelude::*;

pub const COLUMNS: [(&str, &str); 7] = [
    ("id", "BIGINT"),
    ("p", "STRING"),
    ("n", "INT"),
    ("s", "STRING"),
    ("st", "STRUCT<a: INT, b: STRING>"),
    ("xs", "ARRAY<INT>"),
    ("m", "MAP<STRING, INT>"),
];
pub const ID: usize = 0;
pub const P: usize = 1;
pub const N: usize = 2;
pub const S: usize = 3;
pub const ST: usize = 4;

pub type Row = Vec<Value>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Int(i64),
    Text(String),
    Struct(Vec<Value>),
    Array(Vec<Value>),
    /// Under the keys `k0`, `k1`, and so on.
    Map(Vec<Value>),
}

impl Value {
    pub fn random(random: &mut StdRng, column: usize) -> Self {
        let numbers = |random: &mut StdRng| {
            (0..random.random_range(1..4)).map(|_| Self::random(random, N)).collect()
        };
        match column {
            ID => Self::Int(random.random_range(0..150)),
            _ if random.random_bool(0.15) => Self::Null,
            P => Self::Text(["a", "b c", "d/é"].choose(random).unwrap().to_string()),
            N => Self::Int(random.random_range(-20..100)),
            S => {
                let word = ["x", "y", "ü", "Z"].choose(random).unwrap();
                Self::Text(word.repeat(*[0, 1, 2, 70].choose(random).unwrap()))
            }
            ST => Self::Struct(vec![Self::random(random, N), Self::random(random, S)]),
            5 => Self::Array(numbers(random)),
            _ => Self::Map(numbers(random)),
        }
    }

    pub fn sql(&self) -> String {
        match self {
            Self::Null => "NULL".into(),
            Self::Int(number) => number.to_string(),
            Self::Text(text) => format!("'{text}'"),
            Self::Struct(fields) => {
                format!("named_struct('a', {}, 'b', {})", fields[0].sql(), fields[1].sql())
            }
            Self::Array(items) => format!("array({})", items.iter().map(Self::sql).join(", ")),
            Self::Map(values) => {
                let mut entries = values
                    .iter()
                    .enumerate()
                    .map(|(at, value)| format!("'k{at}', {}", value.sql()));
                format!("map({})", entries.join(", "))
            }
        }
    }

    /// As a cast to STRING gives it.
    pub fn shown(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Int(number) => number.to_string(),
            Self::Text(text) => text.clone(),
            Self::Struct(fields) => format!("{{{}}}", fields.iter().map(Self::shown).join(", ")),
            Self::Array(items) => format!("[{}]", items.iter().map(Self::shown).join(", ")),
            Self::Map(values) => {
                let mut entries = values
                    .iter()
                    .enumerate()
                    .map(|(at, value)| format!("k{at} -> {}", value.shown()));
                format!("{{{}}}", entries.join(", "))
            }
        }
    }

    pub fn plus(&self, more: i64) -> Self {
        if let Self::Int(number) = self { Self::Int(number + more) } else { Self::Null }
    }
}

pub fn random_row(random: &mut StdRng) -> Row {
    (0..COLUMNS.len()).map(|column| Value::random(random, column)).collect()
}

/// A query that gives these rows.
pub fn query(rows: &[Row]) -> String {
    let casts =
        COLUMNS.iter().map(|(name, ty)| format!("CAST({name} AS {ty}) AS {name}")).join(", ");
    let nothing = [vec![Value::Null; COLUMNS.len()]];
    let (rows, filter) = if rows.is_empty() { (&nothing[..], " WHERE false") } else { (rows, "") };
    let values =
        rows.iter().map(|row| format!("({})", row.iter().map(Value::sql).join(", "))).join(", ");
    let names = COLUMNS.iter().map(|(name, _)| name).join(", ");
    format!("SELECT {casts} FROM VALUES {values} AS v({names}){filter}")
}

pub enum Condition {
    Equal(usize, Value),
    Below(usize, Value),
    IsNull(usize),
    FieldBelow(i64),
    Not(Box<Condition>),
    And(Box<[Condition; 2]>),
    Or(Box<[Condition; 2]>),
}

impl Condition {
    /// It names no column twice, so it is never true of every possible row.
    pub fn random(random: &mut StdRng) -> Self {
        let mut columns = [ID, P, N, S, ST];
        columns.shuffle(random);
        let mut two = || Box::new([Self::leaf(random, columns[0]), Self::leaf(random, columns[1])]);
        let (both, either) = (Self::And(two()), Self::Or(two()));
        match random.random_range(0..5) {
            0 => both,
            1 => either,
            2 => Self::Not(Box::new(either)),
            _ => Self::leaf(random, columns[0]),
        }
    }

    fn leaf(random: &mut StdRng, column: usize) -> Self {
        match Value::random(random, column) {
            Value::Null => Self::IsNull(column),
            Value::Struct(_) => Self::FieldBelow(random.random_range(0..40)),
            value if random.random_bool(0.5) => Self::Equal(column, value),
            value => Self::Below(column, value),
        }
    }

    /// `table` comes before each column's name.
    pub fn sql(&self, table: &str) -> String {
        let name = |column: &usize| format!("{table}{}", COLUMNS[*column].0);
        match self {
            Self::Equal(column, value) => format!("{} = {}", name(column), value.sql()),
            Self::Below(column, value) => format!("{} < {}", name(column), value.sql()),
            Self::IsNull(column) => format!("{} IS NULL", name(column)),
            Self::FieldBelow(bound) => format!("{}.a < {bound}", name(&ST)),
            Self::Not(inner) => format!("NOT ({})", inner.sql(table)),
            Self::And(sides) => format!("({} AND {})", sides[0].sql(table), sides[1].sql(table)),
            Self::Or(sides) => format!("({} OR {})", sides[0].sql(table), sides[1].sql(table)),
        }
    }

    pub fn holds(&self, row: &Row) -> bool {
        self.truth(row) == Some(true)
    }

    fn truth(&self, row: &Row) -> Option<bool> {
        fn known(value: &Value) -> Option<&Value> {
            Some(value).filter(|value| **value != Value::Null)
        }
        let connect =
            |sides: &[Self; 2], settles: bool| match [sides[0].truth(row), sides[1].truth(row)] {
                truths if truths.contains(&Some(settles)) => Some(settles),
                [left, right] => left.and(right),
            };
        match self {
            Self::Equal(column, value) => Some(known(&row[*column])? == value),
            Self::Below(column, value) => Some(known(&row[*column])? < value),
            Self::IsNull(column) => Some(row[*column] == Value::Null),
            Self::FieldBelow(bound) => match &row[ST] {
                Value::Struct(fields) => Some(*known(&fields[0])? < Value::Int(*bound)),
                _ => None,
            },
            Self::Not(inner) => inner.truth(row).map(|truth| !truth),
            Self::And(sides) => connect(sides, false),
            Self::Or(sides) => connect(sides, true),
        }
    }
}

pub enum Assignment {
    Constant(usize, Value),
    Add(usize, i64),
    /// `st.a`.
    Field(Value),
    FromSource(usize),
}

impl Assignment {
    /// Of one to three different columns.
    pub fn random_list(random: &mut StdRng, has_source: bool) -> Vec<Self> {
        let mut columns = (0..COLUMNS.len()).collect_vec();
        columns.shuffle(random);
        columns.truncate(random.random_range(1..4));
        let assign = |column| match (column, random.random_range(0..3)) {
            (_, 0) if has_source => Self::FromSource(column),
            (ID, _) | (N, 1) => Self::Add(column, random.random_range(0..3)),
            (ST, 1) => Self::Field(Value::random(random, N)),
            _ => Self::Constant(column, Value::random(random, column)),
        };
        columns.into_iter().map(assign).collect()
    }

    pub fn sql(&self) -> String {
        match self {
            Self::Constant(column, value) => format!("{} = {}", COLUMNS[*column].0, value.sql()),
            Self::Add(column, more) => format!("{0} = t.{0} + {more}", COLUMNS[*column].0),
            Self::Field(value) => format!("st.a = {}", value.sql()),
            Self::FromSource(column) => format!("{0} = src.{0}", COLUMNS[*column].0),
        }
    }

    pub fn apply(&self, row: &mut Row, source: Option<&Row>) {
        match self {
            Self::Constant(column, value) => row[*column] = value.clone(),
            Self::Add(column, more) => row[*column] = row[*column].plus(*more),
            Self::Field(value) => match &mut row[ST] {
                Value::Struct(fields) => fields[0] = value.clone(),
                null => *null = Value::Struct(vec![value.clone(), Value::Null]),
            },
            Self::FromSource(column) => row[*column] = source.unwrap()[*column].clone(),
        }
    }
}
