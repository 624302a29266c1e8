//! The time of day, for `now()` and `current_date`, and time zones.

use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use quern_formats::zone::Zone;

static ZONES: OnceLock<fn(&str) -> Option<Zone>> = OnceLock::new();
static CLOCK: OnceLock<fn() -> f64> = OnceLock::new();

/// Gives a host with no system clock, which is wasm, a way to tell the milliseconds since 1970.
pub fn set_clock(milliseconds: fn() -> f64) {
    CLOCK.get_or_init(|| milliseconds);
}

/// Microseconds since 1970, if there is a clock.
pub fn now() -> Option<i64> {
    match CLOCK.get() {
        Some(milliseconds) => Some((milliseconds() * 1000.0) as i64),
        None if cfg!(target_family = "wasm") => None,
        None => SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|since| since.as_micros() as i64),
    }
}

/// Gives a way to find a time zone by its name. It is called on the coordinator.
pub fn set_zones(find: fn(&str) -> Option<Zone>) {
    ZONES.get_or_init(|| find);
}

pub fn zone(name: &str) -> Option<Zone> {
    if name.eq_ignore_ascii_case("utc") { Some(Zone::default()) } else { ZONES.get()?(name) }
}
