//! The proleptic Gregorian calendar, without branches. Years are astronomical: 0 is 1 BC.
//!
//! Days count from 1970-01-01. Results are right for every day that fits 32 bits, and nothing here panics.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

const DAYS_PER_ERA: u64 = 146_097;
/// Whole 400-year eras added to every date, so that the arithmetic is unsigned.
const ERAS: u64 = 15_000;
/// 1970-01-01, counted from the first of March of the shifted year 0.
const EPOCH: u64 = 719_468 + ERAS * DAYS_PER_ERA;

/// `month` is 1 to 12. A `day` past the month's end runs on into the next.
#[inline]
pub fn days_from_civil(year: i32, month: u32, day: u32) -> i64 {
    // Years begin in March, which puts the leap day last.
    let early = u32::from(month <= 2);
    let year = (year as u32).wrapping_add(400 * ERAS as u32).wrapping_sub(early);
    let month = u64::from(month) + 12 * u64::from(early);
    let century = year / 100;
    let before_year = u64::from(year) * 1461 / 4 - u64::from(century - century / 4);
    (before_year + (979 * month - 2919) / 32 + u64::from(day)) as i64 - 1 - EPOCH as i64
}

/// The year, month and day.
#[inline]
pub fn civil_from_days(days: i64) -> (i32, u32, u32) {
    let quarters = (days as u64).wrapping_add(EPOCH).wrapping_mul(4) | 3;
    let (century, in_century) = (quarters / DAYS_PER_ERA, (quarters % DAYS_PER_ERA) as u32 | 3);
    let (year, in_year) = (in_century / 1461, in_century % 1461 / 4);
    let scaled = 2141 * in_year + 197_913;
    let early = u32::from(in_year >= 306);
    let year = (century * 100 + u64::from(year + early)).wrapping_sub(400 * ERAS);
    (year as i32, (scaled >> 16) - 12 * early, (scaled & 0xffff) / 2141 + 1)
}

#[inline]
pub fn is_leap_year(year: i32) -> bool {
    year & (if year % 25 == 0 { 15 } else { 3 }) == 0
}

/// `month` is 1 to 12.
#[inline]
pub fn days_in_month(year: i32, month: u32) -> u32 {
    if month == 2 { 28 + u32::from(is_leap_year(year)) } else { 30 | (month ^ (month >> 3)) & 1 }
}

/// The date's day number, if there is such a date and the number fits 32 bits.
#[inline]
pub fn checked_days(year: i32, month: u32, day: u32) -> Option<i64> {
    let days = days_from_civil(year, month, day);
    let exists = (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < days_in_month(year, month));
    (exists & (year.unsigned_abs() < 5_900_000) & (days.unsigned_abs() < i32::MAX as u64)).then_some(days)
}

/// Monday is 1 and Sunday is 7.
#[inline]
pub fn iso_weekday(days: i64) -> u32 {
    days.wrapping_add(3).rem_euclid(7) as u32 + 1
}
