//! The libraries' errors as diagnostics, and diagnostics carried through the libraries unchanged.

use std::error::Error;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use parquet::errors::ParquetError;

use super::{Code, Diagnostic};

/// A diagnostic that a kernel or a scan raised, however often it has been wrapped since.
fn carried(error: &(dyn Error + 'static)) -> Option<Diagnostic> {
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|error| error.downcast_ref().cloned())
}

impl From<Diagnostic> for DataFusionError {
    fn from(diagnostic: Diagnostic) -> Self {
        DataFusionError::External(Box::new(diagnostic))
    }
}

impl From<Diagnostic> for ArrowError {
    fn from(diagnostic: Diagnostic) -> Self {
        ArrowError::ExternalError(Box::new(diagnostic))
    }
}

impl From<DataFusionError> for Diagnostic {
    fn from(error: DataFusionError) -> Self {
        carried(&error).unwrap_or_else(|| match error.find_root() {
            DataFusionError::ArrowError(error, _) => from_arrow(error),
            DataFusionError::ParquetError(error) => {
                Diagnostic::error(Code::Storage, error.to_string())
            }
            DataFusionError::ObjectStore(error) => {
                Diagnostic::error(Code::Storage, error.to_string())
            }
            DataFusionError::IoError(error) => Diagnostic::error(Code::Storage, error.to_string()),
            DataFusionError::ResourcesExhausted(_) => {
                Diagnostic::error(Code::OutOfMemory, Code::OutOfMemory.summary())
                    .help("raise --memory-limit, or work on fewer rows at a time")
            }
            DataFusionError::NotImplemented(what) => {
                Diagnostic::unsupported(format_args!("this query: {what}"))
            }
            root @ (DataFusionError::Plan(_) | DataFusionError::SchemaError(..)) => {
                Diagnostic::error(Code::InvalidQuery, root.message())
            }
            root => Diagnostic::error(Code::Execution, root.message()),
        })
    }
}

impl From<ArrowError> for Diagnostic {
    fn from(error: ArrowError) -> Self {
        carried(&error).unwrap_or_else(|| from_arrow(&error))
    }
}

fn from_arrow(error: &ArrowError) -> Diagnostic {
    match error {
        ArrowError::DivideByZero => {
            Diagnostic::error(Code::DivideByZero, Code::DivideByZero.summary())
        }
        ArrowError::ArithmeticOverflow(message) => Diagnostic::error(Code::Overflow, message),
        ArrowError::CastError(message) | ArrowError::ParseError(message) => {
            Diagnostic::error(Code::InvalidValue, message)
        }
        ArrowError::IoError(message, _) => Diagnostic::error(Code::Storage, message),
        other => Diagnostic::error(Code::Execution, other.to_string()),
    }
}

macro_rules! convert {
    ($($error:ty => $code:ident,)*) => {$(
        impl From<$error> for Diagnostic {
            fn from(error: $error) -> Self {
                carried(&error).unwrap_or_else(|| Diagnostic::error(Code::$code, error.to_string()))
            }
        }
    )*};
}

convert! {
    ParquetError => Storage,
    object_store::Error => Storage,
    std::io::Error => Storage,
    tokio::task::JoinError => Internal,
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_diagnostic_survives_the_libraries_wrapping() {
        let raised = Diagnostic::error(Code::Overflow, "too big").help("use BIGINT");
        let wrapped = DataFusionError::from(ArrowError::from(raised)).context("in a projection");
        let back = Diagnostic::from(DataFusionError::Shared(Arc::new(wrapped)));
        assert_eq!((back.code, back.help.as_deref()), (Code::Overflow, Some("use BIGINT")));
    }
}
