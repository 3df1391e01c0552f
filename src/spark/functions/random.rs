//! Functions that give another value on each row.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::{Float64Array, Int64Array, StringViewArray};
use arrow::datatypes::DataType::{Float64, Int64};
use datafusion::common::ScalarValue;
use itertools::Itertools;
use parking_lot::Mutex;
use uuid::Uuid;

use super::hash::murmur3;
use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::{Rows, Typed, volatile_kernel};
use crate::types::{STRING, array_of};

pub const FUNCTIONS: &[Function] = &[
    function("rand random", "[seed BIGINT]", |call| draw(call, Generator::uniform)),
    function("randn", "[seed BIGINT]", |call| draw(call, Generator::normal)),
    function("shuffle", "array", |call| {
        let ty = array_of(call.element(0)?);
        Ok(volatile_kernel(call.name, call.args, ty.clone(), move |arrays, _| {
            let generator = RefCell::new(Generator::new(fresh_seed()));
            Rows::of(ty.clone()).run(arrays, |row| {
                Ok(row
                    .arg(0)
                    .items()
                    .sorted_by_cached_key(|_| generator.borrow_mut().bits(63))
                    .collect())
            })
        }))
    }),
    function("monotonically_increasing_id", "", |call| {
        let next = AtomicI64::new(0);
        Ok(volatile_kernel(call.name, Vec::new(), Int64, move |_, rows| {
            let first = next.fetch_add(rows as i64, Ordering::Relaxed);
            Ok(Arc::new(Int64Array::from_iter_values(first..first + rows as i64)))
        }))
    }),
    function("uuid", "", |_| {
        Ok(volatile_kernel("uuid", Vec::new(), STRING, |_, rows| {
            Ok(Arc::new(StringViewArray::from_iter_values(
                (0..rows).map(|_| Uuid::new_v4().to_string()),
            )))
        }))
    }),
];

fn fresh_seed() -> i64 {
    Uuid::new_v4().as_u64_pair().1 as i64
}

fn draw(call: Call, next: fn(&mut Generator) -> f64) -> Result<Typed> {
    let seed = match call.args.first().map(|_| call.constant(0)).transpose()? {
        Some(ScalarValue::Int64(Some(seed))) => seed,
        Some(_) => 0,
        None => fresh_seed(),
    };
    let generator = Mutex::new(Generator::new(seed));
    Ok(volatile_kernel(call.name, vec![Typed::literal(seed)], Float64, move |_, rows| {
        let mut generator = generator.lock();
        Ok(Arc::new(Float64Array::from_iter_values((0..rows).map(|_| next(&mut generator)))))
    }))
}

/// A xorshift generator. A seed gives the numbers that Spark draws for data in one partition.
struct Generator {
    state: u64,
    spare_normal: Option<f64>,
}

impl Generator {
    fn new(seed: i64) -> Self {
        let low = murmur3(&seed.to_be_bytes(), 0x3c07_4a61);
        let high = murmur3(&seed.to_be_bytes(), low);
        Self { state: u64::from(high) << 32 | u64::from(low), spare_normal: None }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn uniform(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// The polar method, which makes two numbers at a time.
    fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let factor = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_normal = Some(y * factor);
                return x * factor;
            }
        }
    }
}
