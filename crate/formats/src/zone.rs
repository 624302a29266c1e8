//! A time zone, as the offsets that its clocks have had. The host supplies them.

/// The default is UTC. All times are microseconds since 1970.
#[derive(Clone, Debug, Default)]
pub struct Zone {
    /// Rising instants, each with the offset from then on. The first offset also holds before its instant.
    changes: Vec<(i64, i64)>,
}

impl Zone {
    pub fn new(changes: Vec<(i64, i64)>) -> Zone {
        Zone { changes: if changes.iter().all(|&(_, offset)| offset == 0) { Vec::new() } else { changes } }
    }

    pub fn is_utc(&self) -> bool {
        self.changes.is_empty()
    }

    fn offset(&self, instant: i64) -> i64 {
        let later = self.changes.partition_point(|&(from, _)| from <= instant);
        self.changes.get(later.saturating_sub(1)).map_or(0, |&(_, offset)| offset)
    }

    /// What the zone's clocks show at an instant.
    #[inline]
    pub fn local(&self, instant: i64) -> i64 {
        if self.is_utc() { instant } else { instant.saturating_add(self.offset(instant)) }
    }

    /// The later of two instants at which the clocks show `local`. If they skip it, the offset before the change is used.
    #[inline]
    pub fn instant(&self, local: i64) -> i64 {
        if self.is_utc() {
            return local;
        }
        let by_offset_at = |shift: i64| local.saturating_sub(self.offset(local.saturating_add(shift)));
        let later = by_offset_at(crate::text::MICROS_PER_DAY);
        if self.local(later) == local { later } else { by_offset_at(-crate::text::MICROS_PER_DAY) }
    }
}
