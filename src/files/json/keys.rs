//! The keys of objects that mostly have the same ones, in the same order.

use super::cursor::{Cursor, Parsed};
use crate::files::Names;
use crate::spark::value::json::write_string;

/// Each key seen so far, with what the reader keeps for it.
#[derive(Debug)]
pub struct Keys<T> {
    pub names: Names,
    pub values: Vec<T>,
    /// As JSON, with the colon.
    spelled: Vec<String>,
}

impl<T> Default for Keys<T> {
    fn default() -> Self {
        Self { names: Names::default(), values: Vec::new(), spelled: Vec::new() }
    }
}

impl<T> Keys<T> {
    /// The position of the open object's next key. `new` gives the value for one not seen yet.
    #[inline(always)]
    pub fn next(
        &mut self,
        cursor: &mut Cursor,
        guess: usize,
        new: impl FnOnce(&str) -> T,
    ) -> Parsed<Option<usize>> {
        if self.spelled.get(guess).is_some_and(|spelled| cursor.eat_key(spelled)) {
            return Ok(Some(guess));
        }
        Ok(cursor.key()?.map(|key| self.position(&key, new)))
    }

    pub fn position(&mut self, key: &str, new: impl FnOnce(&str) -> T) -> usize {
        let position = self.names.add(key);
        if position == self.values.len() {
            let mut spelled = String::new();
            write_string(&mut spelled, key);
            self.spelled.push(spelled + ":");
            self.values.push(new(key));
        }
        position
    }
}
