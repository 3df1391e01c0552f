//! Guesses what a misspelled name was meant to be.

/// The candidate closest to `name`, ignoring case, if it is close enough to be a typo.
pub fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    // Something of the name must be left, or every name of one letter would be near every other.
    let typos = length.div_ceil(3).min(4).min(length.saturating_sub(1));
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().chars().count().abs_diff(length) <= typos)
        .map(|candidate| {
            (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate)
        })
        .filter(|(distance, _)| *distance <= typos)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A help line that offers the [`nearest`] candidate.
pub fn did_you_mean<T: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Option<String> {
    nearest(name, candidates).map(|candidate| format!("did you mean `{}`?", candidate.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_offered() {
        assert_eq!(nearest("DELTE", ["select", "delete"]), Some("delete"));
        assert_eq!(nearest("price", ["carat", "cut"]), None);
        assert_eq!(nearest("a", ["b"]), None);
    }
}
