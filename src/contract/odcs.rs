//! The Open Data Contract Standard.

use super::Environment;
use crate::diagnostic::Result;
use crate::document::{Node, Problems};

pub(super) fn translate(file: &Node, _: &Environment) -> Result<Vec<(Node, Problems)>> {
    Err(file.fault("writ does not read ODCS files yet"))
}
