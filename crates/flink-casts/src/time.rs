//! Dates and times to and from text, and between Arrow's units.

use arrow::array::{Array, AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use chrono::{DateTime, NaiveDate, NaiveDateTime};

use crate::Zone;
use crate::number::{all_digits, trim};
use crate::types::unit_digits;

pub const SECONDS_PER_DAY: i64 = 86_400;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND as i64;
/// Nanoseconds in 64 bits span only the years 1677 to 2262, but tables use 0001-01-01 and
/// 9999-12-31 to mean "since ever" and "for ever". So the first and the last day's worth of counts
/// stand for those two days, which keeps the order. Each pair is a first count and a first second.
const FAR_DAYS: [(i64, i64); 2] = [
    (i64::MIN, -719_162 * SECONDS_PER_DAY),
    (i64::MAX - (NANOS_PER_DAY - 1), 2_932_896 * SECONDS_PER_DAY),
];

/// The far day that a count of nanoseconds lies in, if any.
#[inline]
fn far_day(count: i64) -> Option<(i64, i64)> {
    let holds = |(first, _): &(i64, i64)| (*first..=first + (NANOS_PER_DAY - 1)).contains(&count);
    FAR_DAYS.into_iter().find(holds)
}

/// A date, a time or both, counted from 1970-01-01 00:00:00. It has no zone of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub seconds: i64,
    /// Below one second.
    pub nanos: u32,
}

impl Moment {
    pub fn from_seconds(seconds: i64) -> Moment {
        Moment { seconds, nanos: 0 }
    }

    /// From a count of units that have `digits` places, at most nine.
    #[inline]
    pub fn from_units(count: i64, digits: u32) -> Moment {
        let (first_count, first_second) = far_day(count).filter(|_| digits == 9).unwrap_or((0, 0));
        let (count, per_second) = (count - first_count, 10i64.pow(digits));
        let nanos = count.rem_euclid(per_second) as u32 * 10u32.pow(9 - digits);
        Moment {
            seconds: first_second + count.div_euclid(per_second),
            nanos,
        }
    }

    /// As a count of units that have `digits` places, rounded down.
    #[inline]
    pub fn to_units(self, digits: u32) -> Option<i64> {
        let whole = i128::from(self.seconds) * 10i128.pow(digits);
        match i64::try_from(whole + i128::from(self.nanos / 10u32.pow(9 - digits))) {
            Ok(count) => (digits < 9 || far_day(count).is_none()).then_some(count),
            Err(_) => FAR_DAYS
                .into_iter()
                .find_map(|(first_count, first_second)| {
                    let of_day = || self.time_of_day().to_nanos() as i64;
                    (digits == 9 && self.days() == first_second / SECONDS_PER_DAY)
                        .then(|| first_count + of_day())
                }),
        }
    }

    /// If no count of nanoseconds stands for this moment, the one next to the gap that it lies in.
    pub fn nanosecond_edge(self) -> Option<i64> {
        let [(least, first_second), (greatest, last_second)] = FAR_DAYS;
        self.to_units(9).is_none().then_some(match self.seconds {
            seconds if seconds < first_second => least,
            ..0 => least + NANOS_PER_DAY,
            seconds if seconds < last_second => greatest - 1,
            _ => i64::MAX,
        })
    }

    /// `None` beyond the 64-bit range of seconds.
    pub fn from_nanos(nanos: i128) -> Option<Moment> {
        Some(Moment {
            seconds: nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?,
            nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32,
        })
    }

    pub fn to_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanos)
    }

    /// Drops the digits after the first `precision`.
    pub fn truncate(self, precision: u32) -> Moment {
        let nanos = self.nanos - self.nanos % 10u32.pow(9 - precision);
        Moment { nanos, ..self }
    }

    pub fn days(self) -> i64 {
        self.seconds.div_euclid(SECONDS_PER_DAY)
    }

    pub fn time_of_day(self) -> Moment {
        Moment {
            seconds: self.seconds.rem_euclid(SECONDS_PER_DAY),
            ..self
        }
    }

    pub fn to_local(self, zone: Zone) -> Moment {
        Moment {
            seconds: zone.to_local(self.seconds),
            ..self
        }
    }

    pub fn to_instant(self, zone: Zone) -> Moment {
        Moment {
            seconds: zone.to_instant(self.seconds),
            ..self
        }
    }

    /// `None` beyond some 260,000 years.
    pub fn to_calendar(self) -> Option<NaiveDateTime> {
        DateTime::from_timestamp(self.seconds, self.nanos).map(|utc| utc.naive_utc())
    }

    pub(crate) fn write_date(self, out: &mut String) {
        match self.to_calendar() {
            Some(calendar) => out.push_str(&calendar.date().to_string()),
            None => out.push_str(&format!("day {}", self.days())),
        }
    }

    /// Writes the time of day, with at least `precision` places and every one that is not zero.
    pub(crate) fn write_time(self, precision: u32, out: &mut String) {
        let s = self.time_of_day().seconds;
        let text = format!(
            "{:02}:{:02}:{:02}.{:09}",
            s / 3600,
            s / 60 % 60,
            s % 60,
            self.nanos
        );
        let length = text.trim_end_matches('0').len().max(9 + precision as usize);
        out.push_str(text.get(..length).unwrap_or(&text).trim_end_matches('.'));
    }
}

impl From<NaiveDateTime> for Moment {
    fn from(calendar: NaiveDateTime) -> Moment {
        let utc = calendar.and_utc();
        Moment {
            seconds: utc.timestamp(),
            nanos: utc.timestamp_subsec_nanos(),
        }
    }
}

/// The values of a date, time or timestamp array, as a wall clock in some zone shows them.
pub struct Moments {
    counts: Int64Array,
    /// `None` where the counts are days.
    digits: Option<u32>,
    zone: Zone,
}

impl Moments {
    /// `zone` moves only `TIMESTAMP_LTZ` values.
    pub fn new(array: &dyn Array, zone: Zone) -> Result<Moments, ArrowError> {
        use DataType::*;
        let (digits, zone) = match array.data_type() {
            Date32 => (None, Zone::UTC),
            Timestamp(unit, Some(_)) => (Some(unit_digits(*unit)), zone),
            Timestamp(unit, None) | Time32(unit) | Time64(unit) => {
                (Some(unit_digits(*unit)), Zone::UTC)
            }
            _ => (Some(3), Zone::UTC),
        };
        let counts = arrow::compute::cast(array, &Int64)?;
        Ok(Moments {
            counts: counts.as_primitive::<Int64Type>().clone(),
            digits,
            zone,
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<Moment> {
        let count = self.counts.is_valid(row).then(|| self.counts.value(row))?;
        Some(match self.digits {
            Some(digits) => Moment::from_units(count, digits).to_local(self.zone),
            None => Moment::from_seconds(count * SECONDS_PER_DAY),
        })
    }
}

fn number(text: &str, max_digits: usize) -> Option<u32> {
    (text.len() <= max_digits && all_digits(text)).then(|| text.parse().ok())?
}

/// As [`number`], after any zeros.
fn padded_number(text: &str, max_digits: usize) -> Option<u32> {
    let zeros = text.len() - text.trim_start_matches('0').len();
    number(text, max_digits + zeros)
}

/// `2024-3-5`, `2024-03` or `2024`. What follows a space is ignored.
pub fn parse_date(text: &str) -> Option<Moment> {
    let text = trim(text).split(' ').next()?;
    let mut parts = text.splitn(3, '-');
    let year = padded_number(parts.next()?, 4)?;
    let mut next = || parts.next().map_or(Some(1), |part| padded_number(part, 2));
    let date = NaiveDate::from_ymd_opt(year as i32, next()?, next()?)?;
    Some(NaiveDateTime::from(date).into())
}

/// `6:07:08.9`, `06:07` or `06`.
pub fn parse_time(text: &str) -> Option<Moment> {
    let text = trim(text);
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = clock.splitn(3, ':');
    let mut next = |limit| {
        let part = parts.next().map_or(Some(0), |part| padded_number(part, 2));
        part.filter(|value| *value < limit)
    };
    let seconds = next(24)? * 3600 + next(60)? * 60 + next(60)?;
    let nanos = match fraction {
        "" => 0,
        _ if clock.matches(':').count() < 2 => return None,
        _ => number(fraction, 9)? * 10u32.pow(9 - fraction.len() as u32),
    };
    Some(Moment {
        seconds: seconds.into(),
        nanos,
    })
}

/// A whole date, then optionally a space and a whole time. No other space is allowed.
pub fn parse_timestamp(text: &str) -> Option<Moment> {
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    if date.find('-') != Some(4) || date.matches('-').count() != 2 || time.matches(':').count() != 2
    {
        return None;
    }
    let end_of_day = time.strip_prefix("24:00:00").is_some_and(|rest| {
        rest.trim_end_matches('0').len() <= 1 && (rest.is_empty() || rest.starts_with('.'))
    });
    let time = match end_of_day {
        true => Moment::from_seconds(SECONDS_PER_DAY),
        false => parse_time(time).filter(|_| trim(time) == time)?,
    };
    let date = parse_date(date)?;
    Some(Moment {
        seconds: date.seconds + time.seconds,
        ..time
    })
}
