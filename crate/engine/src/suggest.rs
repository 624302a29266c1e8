//! "Did you mean" for a name that was not found.

/// The end of an error message that offers the candidate nearest to `name`, or nothing if none is near.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let name = name.to_lowercase();
    let distances = candidates.into_iter().map(|candidate| {
        let lower = candidate.to_lowercase();
        let contained = name.len() > 2 && lower.contains(&name);
        (if contained { 2 } else { strsim::osa_distance(&name, &lower) }, candidate)
    });
    match distances.min_by_key(|(distance, _)| *distance) {
        Some((distance, candidate)) if distance <= 2.max(name.len() / 2) => format!("; did you mean \"{candidate}\"?"),
        _ => String::new(),
    }
}
