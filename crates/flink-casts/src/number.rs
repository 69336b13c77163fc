//! Numbers to and from text as Java has it, and decimal rounding.
//!
//! Decimals are unscaled `i128` values. Halves round away from zero.

use std::fmt::LowerExp;
use std::str::FromStr;

/// `Double.toString`.
pub fn spell_double(value: f64) -> String {
    spell_real(value, f64::MANTISSA_DIGITS)
}

/// `Float.toString`.
pub fn spell_float(value: f32) -> String {
    spell_real(value, f32::MANTISSA_DIGITS)
}

/// Java up to 18 writes a large whole number with more digits than it needs: all but those that
/// are well below its last bit.
fn spell_large(value: f64, mantissa_bits: u32) -> Option<String> {
    let whole = value.abs() as u64;
    let spare_bits = whole.checked_ilog2()?.checked_sub(mantissa_bits)?;
    let dropped = (1u64 << spare_bits.saturating_sub(1)).ilog10();
    let kept = rescale(whole.into(), -(dropped as i32))?;
    let rounded = rescale(kept, dropped as i32)? * value.signum() as i128;
    (whole < 1 << 63).then(|| format!("{rounded:e}"))
}

fn spell_real<T: LowerExp + Copy + Into<f64>>(value: T, mantissa_bits: u32) -> String {
    let large = spell_large(value.into(), mantissa_bits);
    let mut shortest = large.unwrap_or_else(|| format!("{value:e}"));
    if !shortest.contains('.') {
        // Java gives at least two digits, the closest two: 4.9E-324, not 5.0E-324.
        shortest = format!("{value:.1e}");
    }
    let Some((mantissa, exponent)) = shortest.split_once('e') else {
        return shortest.replace("inf", "Infinity");
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if !(-3..7).contains(&exponent) {
        return format!("{mantissa}E{exponent}");
    }
    let sign = if value.into().is_sign_negative() {
        "-"
    } else {
        ""
    };
    let digits = mantissa.replace(['-', '.'], "");
    let places = exponent.unsigned_abs() as usize;
    if exponent < 0 {
        let zeros = "0".repeat(places - 1);
        return format!("{sign}0.{zeros}{}", digits.trim_end_matches('0'));
    }
    let padded = format!("{digits:0<width$}", width = places + 2);
    let (whole, fraction) = padded.split_at(places + 1);
    format!("{sign}{whole}.{fraction}")
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Java's `trim`, which drops control characters too.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

pub(crate) fn all_digits(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_digit())
}

/// A whole number; a fraction is cut off.
pub fn parse_integer(text: &str) -> Option<i64> {
    let text = text.trim_matches(' ');
    match text.split_once('.') {
        None => text.parse().ok(),
        Some((_, fraction)) if !all_digits(fraction) => None,
        Some(("" | "-" | "+", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
    }
}

/// `Double.parseDouble` or `Float.parseFloat`.
pub fn parse_real<T: FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    if matches!(split_sign(text).1, "NaN" | "Infinity") {
        return text.replace("-NaN", "NaN").parse().ok();
    }
    let text = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    // Rust alone takes `inf` and `nan` in any case.
    let numeric = text.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    numeric.then(|| text.parse().ok())?
}

/// A decimal, with or without an exponent, rounded to `scale`.
pub fn parse_decimal(text: &str, scale: i32) -> Option<i128> {
    let (negative, text) = split_sign(trim(text));
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if !all_digits(whole) || !all_digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    let mut wanted = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut value = 0i128;
    for digit in whole.bytes().chain(fraction.bytes()).map(|b| b - b'0') {
        if wanted <= 0 {
            value = value.checked_add((wanted == 0 && digit >= 5).into())?;
            break;
        }
        value = value.checked_mul(10)?.checked_add(digit.into())?;
        wanted -= 1;
    }
    if wanted > 0 && value != 0 {
        value = rescale(value, i32::try_from(wanted).ok()?)?;
    }
    Some(if negative { -value } else { value })
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// Ten to the power of `digits`, if that fits.
#[inline]
pub fn power_of_ten(digits: u32) -> Option<i128> {
    POWERS_OF_TEN.get(digits as usize).copied()
}

/// Adds `digits` places to an unscaled value, or rounds as many away if negative.
#[inline]
pub fn rescale(value: i128, digits: i32) -> Option<i128> {
    match (digits, power_of_ten(digits.unsigned_abs())) {
        (0, _) => Some(value),
        (1.., factor) => value.checked_mul(factor?),
        (_, Some(factor)) => divide_rounding(value, factor),
        (_, None) => Some(0),
    }
}

/// The quotient, rounded. `None` if the divisor is zero.
#[inline]
pub fn divide_rounding(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let rest = (dividend - quotient * divisor).unsigned_abs();
    let up = rest >= divisor.unsigned_abs() - rest;
    Some(quotient + i128::from(up) * dividend.signum() * divisor.signum())
}

/// Whether an unscaled value has at most `precision` digits.
#[inline]
pub fn fits(value: i128, precision: u8) -> bool {
    power_of_ten(precision.into()).is_none_or(|limit| value.unsigned_abs() < limit.unsigned_abs())
}

/// The double nearest to a decimal.
pub fn decimal_to_double(value: i128, scale: i8) -> f64 {
    // Where both operands are exact as doubles, one division rounds correctly.
    match power_of_ten(scale.unsigned_abs().into()) {
        Some(factor) if (0..=22).contains(&scale) && value.unsigned_abs() < 1 << 53 => {
            value as i64 as f64 / factor as f64
        }
        _ => format!("{value}e{}", -i32::from(scale))
            .parse()
            .unwrap_or(f64::NAN),
    }
}
