//! Variance, correlation and their kin. The steps are Spark's, one for one, so that they round alike.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Float64};

use super::fold::Fold;
use super::{Clauses, totals};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::functions::call::of_group;
use crate::spark::functions::{Call, Function};
use crate::spark::kernel::{Row, build};
use crate::spark::{Typed, case};

const X: &str = "x DOUBLE";
const X_Y: &str = "x DOUBLE, y DOUBLE";
const Y_X: &str = "y DOUBLE, x DOUBLE";

pub const FUNCTIONS: &[Function] = &[
    of_group("var_samp variance", X, |call, clauses| {
        clauses.fold(call, Moments(|[n, _, m2, ..]| (n > 1.0).then(|| m2 / (n - 1.0))))
    }),
    of_group("var_pop", X, |call, clauses| {
        clauses.fold(call, Moments(|[n, _, m2, ..]| Some(m2 / n)))
    }),
    of_group("stddev_samp stddev std", X, |call, clauses| {
        clauses.fold(call, Moments(|[n, _, m2, ..]| (n > 1.0).then(|| (m2 / (n - 1.0)).sqrt())))
    }),
    of_group("stddev_pop", X, |call, clauses| {
        clauses.fold(call, Moments(|[n, _, m2, ..]| Some((m2 / n).sqrt())))
    }),
    of_group("skewness", X, |call, clauses| {
        let skewness = |[n, _, m2, m3, _]: [f64; 5]| {
            (m2 != 0.0).then(|| n.sqrt() * m3 / (m2 * m2 * m2).sqrt())
        };
        clauses.fold(call, Moments(skewness))
    }),
    of_group("kurtosis", X, |call, clauses| {
        clauses
            .fold(call, Moments(|[n, _, m2, _, m4]| (m2 != 0.0).then(|| n * m4 / (m2 * m2) - 3.0)))
    }),
    of_group("covar_samp", X_Y, |call, clauses| {
        pairs(call, clauses, |s| Ok((s.n > 1.0).then(|| s.ab / (s.n - 1.0))))
    }),
    of_group("covar_pop", X_Y, |call, clauses| pairs(call, clauses, |s| Ok(Some(s.ab / s.n)))),
    of_group("corr", X_Y, |call, clauses| pairs(call, clauses, correlation)),
    of_group("regr_count", Y_X, totals::count),
    of_group("regr_avgy", "y, x", |call, clauses| mean_of(call, clauses, 0)),
    of_group("regr_avgx", "y, x", |call, clauses| mean_of(call, clauses, 1)),
    of_group("regr_r2", Y_X, |call, clauses| {
        pairs(call, clauses, |s| {
            let r = s.ab / (s.aa * s.bb).sqrt();
            Ok((s.bb != 0.0).then_some(if s.aa == 0.0 { 1.0 } else { r * r }))
        })
    }),
    of_group("regr_sxx", Y_X, |mut call, clauses| {
        call.args.reverse();
        pairs(call, clauses, |s| Ok(Some(s.m2)))
    }),
    of_group("regr_syy", Y_X, |call, clauses| pairs(call, clauses, |s| Ok(Some(s.m2)))),
    of_group("regr_sxy", Y_X, |call, clauses| pairs(call, clauses, |s| Ok(Some(s.ab)))),
    of_group("regr_slope", Y_X, |mut call, clauses| {
        call.args.reverse();
        pairs(call, clauses, |s| Ok((s.m2 != 0.0).then(|| s.ab / s.m2)))
    }),
    of_group("regr_intercept", Y_X, |mut call, clauses| {
        call.args.reverse();
        pairs(call, clauses, |s| Ok((s.m2 != 0.0).then(|| s.b - s.ab / s.m2 * s.a)))
    }),
];

/// A function of the count, the mean and the sums of the deviations' second to fourth powers.
struct Moments(fn([f64; 5]) -> Option<f64>);

impl Moments {
    #[inline]
    fn step(state: &mut [f64; 5], x: f64) {
        let [n, mean, m2, m3, m4] = *state;
        let (n, d) = (n + 1.0, x - mean);
        let dn = d / n;
        let m2 = m2 + d * (d - dn);
        let (d2, dn2) = (d * d, dn * dn);
        let m3 = m3 - 3.0 * dn * m2 + d * (d2 - dn2);
        let m4 = m4 - 4.0 * dn * m3 - 6.0 * dn2 * m2 + d * (d * d2 - dn * dn2);
        *state = [n, mean + dn, m2, m3, m4];
    }
}

impl Fold for Moments {
    type State = [f64; 5];

    fn ty(&self) -> DataType {
        Float64
    }

    fn add(&self, state: &mut [f64; 5], row: Row) {
        if let Some(x) = row.arg(0).present() {
            Self::step(state, x.double());
        }
    }

    fn merge(&self, state: &mut [f64; 5], later: &[f64; 5]) {
        let ([n1, mean, a2, a3, a4], [n2, later_mean, b2, b3, b4]) = (*state, *later);
        match n2 {
            0.0 => return,
            1.0 => return Self::step(state, later_mean),
            _ => {}
        }
        let (n, d) = (n1 + n2, later_mean - mean);
        let dn = d / n;
        let m2 = a2 + b2 + d * dn * n1 * n2;
        let m3 = a3 + b3 + dn * dn * d * n1 * n2 * (n1 - n2) + 3.0 * dn * (n1 * b2 - n2 * a2);
        let m4 = a4
            + b4
            + dn * dn * dn * d * n1 * n2 * (n1 * n1 - n1 * n2 + n2 * n2)
            + 6.0 * dn * dn * (n1 * n1 * b2 + n2 * n2 * a2)
            + 4.0 * dn * (n1 * b3 - n2 * a3);
        *state = [n, mean + dn * n2, m2, m3, m4];
    }

    fn finish(&self, states: &[[f64; 5]]) -> Result<ArrayRef> {
        let result = |state: &[f64; 5]| Ok((self.0)(*state).filter(|_| state[0] > 0.0).into());
        build(&Float64, states.iter().map(result))
    }
}

/// Of pairs `(a, b)`: their count, their means, and the sums of the products of their deviations.
struct Sums {
    n: f64,
    a: f64,
    b: f64,
    ab: f64,
    aa: f64,
    bb: f64,
    /// `aa`, as the variance rounds it.
    m2: f64,
}

struct Pairs(fn(Sums) -> Result<Option<f64>>);

fn pairs(call: Call, clauses: Clauses, result: fn(Sums) -> Result<Option<f64>>) -> Result<Typed> {
    clauses.fold(call, Pairs(result))
}

/// The mean of one argument, on the rows where the other is not NULL.
fn mean_of(mut call: Call, clauses: Clauses, index: usize) -> Result<Typed> {
    let paired = Typed::boolean(call.args[1 - index].expr.clone().is_not_null());
    call.args = vec![case(vec![(paired, call.args[index].clone())], None, call.env.zone)?];
    totals::total(call, clauses, true)
}

fn correlation(sums: Sums) -> Result<Option<f64>> {
    match (sums.aa * sums.bb).sqrt() {
        _ if sums.n == 1.0 => Ok(None),
        0.0 => Err(Diagnostic::error(Code::DivideByZero, "`corr` of values that do not vary")
            .help("try_divide(covar_samp(x, y), stddev(x) * stddev(y)) gives NULL instead")),
        spread => Ok(Some(sums.ab / spread)),
    }
}

impl Pairs {
    #[inline]
    fn step(state: &mut [f64; 7], x: f64, y: f64) {
        let [n, a, b, ab, aa, bb, m2] = *state;
        let (n, dx, dy) = (n + 1.0, x - a, y - b);
        let (a, b) = (a + dx / n, b + dy / n);
        *state = [
            n,
            a,
            b,
            ab + dx * (y - b),
            aa + dx * (x - a),
            bb + dy * (y - b),
            m2 + dx * (dx - dx / n),
        ];
    }
}

impl Fold for Pairs {
    type State = [f64; 7];

    fn ty(&self) -> DataType {
        Float64
    }

    fn add(&self, state: &mut [f64; 7], row: Row) {
        if let (Some(x), Some(y)) = (row.arg(0).present(), row.arg(1).present()) {
            Self::step(state, x.double(), y.double());
        }
    }

    fn merge(&self, state: &mut [f64; 7], later: &[f64; 7]) {
        let ([n1, a1, b1, ab1, aa1, bb1, m1], [n2, a2, b2, ab2, aa2, bb2, m2]) = (*state, *later);
        match n2 {
            0.0 => return,
            1.0 => return Self::step(state, a2, b2),
            _ => {}
        }
        let (n, dx, dy) = (n1 + n2, a2 - a1, b2 - b1);
        let (dxn, dyn_) = (dx / n, dy / n);
        let (ab, aa) = (ab1 + ab2 + dx * dyn_ * n1 * n2, aa1 + aa2 + dx * dxn * n1 * n2);
        let (bb, m2) = (bb1 + bb2 + dy * dyn_ * n1 * n2, m1 + m2 + dx * dxn * n1 * n2);
        *state = [n, a1 + dxn * n2, b1 + dyn_ * n2, ab, aa, bb, m2];
    }

    fn finish(&self, states: &[[f64; 7]]) -> Result<ArrayRef> {
        let result = |&[n, a, b, ab, aa, bb, m2]: &[f64; 7]| {
            Ok(if n > 0.0 { (self.0)(Sums { n, a, b, ab, aa, bb, m2 })? } else { None }.into())
        };
        build(&Float64, states.iter().map(result))
    }
}
