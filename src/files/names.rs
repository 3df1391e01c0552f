//! Column names, found whatever their case and the spaces around them.

use foldhash::HashMap;

/// Distinct names in the order they came, each in its first spelling.
#[derive(Debug, Clone, Default)]
pub struct Names {
    spelled: Vec<String>,
    /// By the first spelling, and by the lower case.
    positions: HashMap<String, usize>,
}

impl Names {
    pub fn all(&self) -> &[String] {
        &self.spelled
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions
            .get(name)
            .or_else(|| self.positions.get(&name.trim().to_lowercase()))
            .copied()
    }

    /// The position of the name, which is the last if it is new.
    pub fn add(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let position = self.spelled.len();
            self.positions
                .extend([(name.to_string(), position), (name.trim().to_lowercase(), position)]);
            self.spelled.push(name.trim().to_string());
            position
        })
    }
}

impl<T: AsRef<str>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut names = Self::default();
        all.into_iter().for_each(|name| _ = names.add(name.as_ref()));
        names
    }
}
