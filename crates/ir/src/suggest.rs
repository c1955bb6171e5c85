//! "Did you mean ...?"

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let tolerated = (name.len() / 3).clamp(1, 8);
    let distance = |candidate: &str| {
        // A name without its dialect is close to the whole name.
        if candidate.strip_suffix(name).is_some_and(|prefix| prefix.ends_with('.')) {
            return 0;
        }
        let too_different = candidate.len().abs_diff(name.len()) > tolerated;
        if too_different { usize::MAX } else { strsim::osa_distance(name, candidate) }
    };
    let scored = candidates.into_iter().map(|candidate| (distance(candidate), candidate));
    scored.filter(|entry| entry.0 <= tolerated).min_by_key(|entry| entry.0).map(|entry| entry.1)
}
