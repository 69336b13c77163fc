//! Writes dates by a Java pattern.

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, Timelike};

use super::{DateFormat, Kind, MONTHS, Part, WEEKDAYS};
use crate::Zone;
use crate::time::Moment;

const QUARTERS: &[&str] = &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];

impl DateFormat {
    /// Writes `instant` as the clocks of `zone` show it, unless it is beyond the calendar.
    pub fn format(&self, instant: Moment, zone: Zone) -> Option<String> {
        let local = instant.to_local(zone).to_calendar()?;
        let mut out = String::new();
        for part in &self.parts {
            match *part {
                Part::Literal(c) => out.push(c),
                Part::Field(letter @ ('X' | 'x' | 'Z' | 'z' | 'V'), count) => {
                    out.push_str(&zone_field(letter, count, instant.seconds, zone));
                }
                Part::Field(letter, count) => match self.name(letter, count, local) {
                    Some(name) => out.push_str(&name),
                    None => {
                        let number = self.number(letter, count, local).to_string();
                        out.extend(std::iter::repeat_n('0', count.saturating_sub(number.len())));
                        out.push_str(&number);
                    }
                },
                Part::BeginOptional | Part::EndOptional => {}
            }
        }
        Some(out)
    }

    /// The field in words, if that is how it is written.
    fn name(&self, letter: char, count: usize, at: NaiveDateTime) -> Option<String> {
        let weekday = at.weekday().num_days_from_sunday() as usize;
        let name = match (letter, count) {
            ('G', _) => return Some("AD".into()),
            ('a', _) => return Some(if at.hour() < 12 { "AM" } else { "PM" }.into()),
            ('Q' | 'q', 3) => return Some(format!("Q{}", at.quarter())),
            ('Q' | 'q', 4) => QUARTERS.get(at.month0() as usize / 3)?,
            ('M' | 'L', 3..) => MONTHS.get(at.month0() as usize)?,
            ('E', _) | ('e' | 'c', 3..) => WEEKDAYS.get(weekday)?,
            _ => return None,
        };
        let length = match count {
            ..=3 => 3,
            5 if self.kind == Kind::DateTimeFormatter => 1,
            _ => name.len(),
        };
        name.get(..length).map(str::to_owned)
    }

    fn number(&self, letter: char, count: usize, at: NaiveDateTime) -> i64 {
        let modern = self.kind == Kind::DateTimeFormatter;
        let weekday = at.weekday().num_days_from_sunday();
        // Weeks start on Sunday, and belong to the year of their Saturday.
        let saturday = at.date().checked_add_days(Days::new((6 - weekday).into()));
        let saturday = saturday.unwrap_or(NaiveDate::MAX);
        let year = |year: i32| i64::from(if count == 2 { year % 100 } else { year });
        let nano_of_day =
            i64::from(at.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(at.nanosecond());
        i64::from(match letter {
            'u' if !modern => at.weekday().number_from_monday(),
            'y' | 'u' => return year(at.year()),
            'Y' => return year(saturday.year()),
            'A' => return nano_of_day / 1_000_000,
            'N' => return nano_of_day,
            'Q' | 'q' => at.quarter(),
            'M' | 'L' => at.month(),
            'w' => saturday.ordinal0() / 7 + 1,
            'W' => (at.day0() + 6 - weekday) / 7 + 1,
            'd' => at.day(),
            'D' => at.ordinal(),
            // Up to Java 18, which is beyond what Flink 1.20 runs on.
            'F' if modern => at.day0() % 7 + 1,
            'F' => at.day0() / 7 + 1,
            'e' | 'c' => weekday + 1,
            'H' => at.hour(),
            'k' => (at.hour() + 23) % 24 + 1,
            'K' => at.hour() % 12,
            'h' => at.hour12().1,
            'm' => at.minute(),
            's' => at.second(),
            'S' if modern => at.nanosecond() / 10u32.pow(9u32.saturating_sub(count as u32)),
            'S' => at.nanosecond() / 1_000_000,
            _ => at.nanosecond(),
        })
    }
}

fn zone_field(letter: char, count: usize, instant: i64, zone: Zone) -> String {
    let offset = zone.offset_at(instant);
    let sign = if offset < 0 { '-' } else { '+' };
    let (hours, minutes) = (offset.abs() / 3600, offset.abs() / 60 % 60);
    match (letter, count, zone, DateTime::from_timestamp(instant, 0)) {
        ('z', _, Zone::Region(tz), Some(utc)) => utc.with_timezone(&tz).format("%Z").to_string(),
        ('z', ..) if offset != 0 => format!("GMT{zone}"),
        ('z' | 'V', ..) => zone.to_string(),
        ('X', ..) if offset == 0 => "Z".to_owned(),
        ('X' | 'x', 1, ..) => format!("{sign}{hours:02}"),
        ('X' | 'x', 3 | 5, ..) => format!("{sign}{hours:02}:{minutes:02}"),
        _ => format!("{sign}{hours:02}{minutes:02}"),
    }
}
