//! The distribution of the last few values of something.

use std::collections::VecDeque;

/// As in Java.
const WINDOW: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    recent: VecDeque<f64>,
    /// Of all values, not only the recent.
    pub count: u64,
    pub sum: f64,
}

impl Histogram {
    pub(super) fn observe(&mut self, value: f64) {
        if self.recent.len() == WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(value);
        self.count += 1;
        self.sum += value;
    }

    /// Adds to the newest value.
    pub(super) fn extend_last(&mut self, more: f64) {
        if let Some(last) = self.recent.back_mut() {
            *last += more;
            self.sum += more;
        }
    }

    pub fn mean(&self) -> f64 {
        self.recent.iter().sum::<f64>() / self.recent.len().max(1) as f64
    }

    /// The sample standard deviation.
    pub fn deviation(&self) -> f64 {
        let mean = self.mean();
        let squares = self.recent.iter().map(|value| (value - mean).powi(2));
        (squares.sum::<f64>() / (self.recent.len().max(2) - 1) as f64).sqrt()
    }

    /// From 0, the minimum, to 1, the maximum. It lies at rank `share * (n + 1)`, as in Java.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = Vec::from(self.recent.clone());
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().saturating_sub(1);
        let place = (share * (sorted.len() + 1) as f64 - 1.0).max(0.0);
        let at = |index: usize| sorted.get(index.min(last)).copied().unwrap_or(0.0);
        let (below, above) = (at(place as usize), at(place.ceil() as usize));
        below + (above - below) * place.min(last as f64).fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_cover_the_last_hundred_values() {
        let mut histogram = Histogram::default();
        (-49..=100).for_each(|value| histogram.observe(value.into()));
        assert_eq!((histogram.count, histogram.sum), (150, 3825.0));
        assert_eq!(histogram.mean(), 50.5);
        assert!((histogram.deviation() - 29.011_492).abs() < 1e-6);
        let quantiles = [0.0, 0.5, 0.75, 1.0].map(|share| histogram.quantile(share));
        assert_eq!(quantiles, [1.0, 50.5, 75.75, 100.0]);
    }
}
