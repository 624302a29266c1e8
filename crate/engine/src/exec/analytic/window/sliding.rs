//! Aggregates of frames that move forwards, in constant time for each row and without subtracting.

use super::frames::Frames;

/// Calls `emit` with the total of each row's frame in turn. `nothing` is the total of no rows, and `value` that of one.
#[inline(always)]
pub fn slide<T: Copy>(
    frames: &Frames,
    nothing: T,
    value: impl Fn(usize) -> T,
    combine: impl Fn(T, T) -> T,
    mut emit: impl FnMut(T),
) {
    // The frame is `start..end`. `earlier` has the total from each row up to `middle`, last first; `later` is that of the rest.
    let (mut start, mut middle, mut end, mut earlier, mut later) = (0, 0, 0, Vec::new(), nothing);
    for frame in (0..frames.starts.len()).map(|row| frames.of(row)) {
        if frame.start < start || frame.end < end || frame.start >= end {
            (middle, end, later) = (frame.start, frame.start, nothing);
        }
        start = frame.start;
        if start > middle {
            earlier.clear();
            let mut total = nothing;
            earlier.extend((start..end).rev().map(|row| {
                total = combine(value(row), total);
                total
            }));
            (middle, later) = (end, nothing);
        }
        later = (end..frame.end).fold(later, |total, row| combine(total, value(row)));
        end = frame.end;
        emit(if start < middle { combine(earlier[middle - 1 - start], later) } else { later });
    }
}
