//! Functions over Arrow arrays, as DataFusion expressions.
//!
//! A kernel is a closure from arrays to an array. [`Rows`] makes one from a closure over one row:
//! it reads through [`Cell`]s, which downcast once per batch, and writes [`Value`]s straight into
//! the result's buffers.

mod lists;
mod read;
mod rows;
mod write;

use std::fmt;
use std::hash::{Hash, Hasher};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

pub use self::lists::{Lists, list_of};
pub use self::read::{Cell, Column};
pub use self::rows::{Row, Rows, build, each_row};
pub use self::write::{Builder, Value, out_of_range};
use super::Typed;
use crate::diagnostic::Result;

/// A call of `run` on arrays of one length. On constants it runs once.
///
/// Two calls are equal when their names, types and arguments are, and DataFusion then evaluates
/// only one of them. So `run` may capture nothing that does not follow from those.
pub fn kernel(
    name: &str,
    args: Vec<Typed>,
    ty: DataType,
    run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    call(name, args, ty, Volatility::Immutable, Box::new(move |arrays, _| run(arrays)))
}

/// A kernel that is never folded or shared. It is also told the number of rows.
pub fn volatile_kernel(
    name: &str,
    args: Vec<Typed>,
    ty: DataType,
    run: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    call(name, args, ty, Volatility::Volatile, Box::new(run))
}

type Run = Box<dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync>;

fn call(name: &str, args: Vec<Typed>, ty: DataType, volatility: Volatility, run: Run) -> Typed {
    let signature = if args.is_empty() {
        Signature::nullary(volatility)
    } else {
        Signature::any(args.len(), volatility)
    };
    let function =
        ScalarUDF::new_from_impl(Kernel { name: name.to_string(), ty: ty.clone(), signature, run });
    Typed::new(function.call(args.into_iter().map(|arg| arg.expr).collect::<Vec<Expr>>()), ty)
}

struct Kernel {
    name: String,
    ty: DataType,
    signature: Signature,
    run: Run,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.ty.clone())
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        // With no rows there is nothing to evaluate, and so nothing that could fail.
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(&self.ty)));
        }
        let once = self.signature.volatility == Volatility::Immutable
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let rows = if once { 1 } else { call.number_rows };
        let arrays =
            call.args.into_iter().map(|arg| arg.into_array(rows)).collect::<Result<Vec<_>, _>>()?;
        let result = (self.run)(&arrays, rows)?;
        Ok(if once {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            ColumnarValue::Array(result)
        })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.ty == other.ty
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
