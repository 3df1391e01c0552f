//! Runs a function of one row over whole arrays.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::read::{Cell, Column};
use super::write::{Builder, Value};
use crate::diagnostic::Result;
use crate::spark::Typed;

/// The arguments of one row.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    columns: &'a [Column<'a>],
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn arg(self, position: usize) -> Cell<'a> {
        self.columns[position].at(self.index)
    }

    /// An optional argument, if the call has it.
    #[inline]
    pub fn optional(self, position: usize) -> Option<Cell<'a>> {
        self.columns.get(position).map(|column| column.at(self.index))
    }

    pub fn args(self) -> impl ExactSizeIterator<Item = Cell<'a>> {
        self.columns.iter().map(move |column| column.at(self.index))
    }

    #[inline]
    pub fn str(self, position: usize) -> &'a str {
        self.arg(position).str()
    }

    #[inline]
    pub fn long(self, position: usize) -> i64 {
        self.arg(position).long()
    }

    #[inline]
    pub fn double(self, position: usize) -> f64 {
        self.arg(position).double()
    }
}

/// Calls `visit` with each row and its number.
#[inline]
pub fn each_row(arrays: &[ArrayRef], mut visit: impl FnMut(usize, Row)) -> Result<()> {
    let columns = arrays.iter().map(|array| Column::new(array)).collect::<Result<Vec<_>>>()?;
    for index in 0..arrays.first().map_or(0, |array| array.len()) {
        visit(index, Row { columns: &columns, index });
    }
    Ok(())
}

/// An array of the type `ty` with these values.
pub fn build<'a>(
    ty: &DataType,
    mut values: impl Iterator<Item = Result<Value<'a>>>,
) -> Result<ArrayRef> {
    let mut result = Builder::new(ty, values.size_hint().0);
    values.try_for_each(|value| result.push(value?))?;
    result.finish()
}

/// How a function of one row is run.
pub struct Rows {
    ty: DataType,
    sees_nulls: bool,
    errors_are_null: bool,
}

impl Rows {
    /// The result has the type `ty`, and is NULL wherever an argument is.
    pub fn of(ty: DataType) -> Self {
        Self { ty, sees_nulls: false, errors_are_null: false }
    }

    /// The function is also called where an argument is NULL.
    pub fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    /// With `true`, a row on which the function fails is NULL.
    pub fn trying(self, errors_are_null: bool) -> Self {
        Self { errors_are_null, ..self }
    }

    pub fn run(
        &self,
        arrays: &[ArrayRef],
        function: impl for<'a> Fn(Row<'a>) -> Result<Value<'a>>,
    ) -> Result<ArrayRef> {
        let columns = arrays.iter().map(|array| Column::new(array)).collect::<Result<Vec<_>>>()?;
        let skipped = (columns.iter().filter(|_| !self.sees_nulls))
            .fold(None, |skipped, column| {
                NullBuffer::union(skipped.as_ref(), column.nulls.as_ref())
            });
        let rows = arrays.first().map_or(1, |array| array.len());
        let mut result = Builder::new(&self.ty, rows);
        for index in 0..rows {
            if skipped.as_ref().is_some_and(|skipped| skipped.is_null(index)) {
                result.push_null();
                continue;
            }
            let pushed = match function(Row { columns: &columns, index }) {
                Ok(value) => result.push(value),
                Err(error) => Err(error),
            };
            match pushed {
                Ok(()) => {}
                Err(_) if self.errors_are_null => result.push_null(),
                Err(error) => return Err(error),
            }
        }
        result.finish()
    }

    /// The function as an expression. See [`super::kernel`] for what it may capture.
    pub fn call(
        self,
        name: &str,
        args: Vec<Typed>,
        function: impl for<'a> Fn(Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Typed {
        super::kernel(name, args, self.ty.clone(), move |arrays| self.run(arrays, &function))
    }
}
