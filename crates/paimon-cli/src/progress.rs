//! The line on standard error that shows how far a long statement has come.

use std::cell::Cell;
use std::time::Duration;

use paimon_datafusion::internal::Progress;

use crate::terminal::{Screen, is_dumb, write_stderr};

const BAR_WIDTH: usize = 30;
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct ProgressLine {
    /// `None` if there is no terminal to draw on, or no longer.
    screen: Cell<Option<Screen>>,
    drawn: Cell<bool>,
}

impl ProgressLine {
    pub fn new() -> Self {
        Self {
            screen: Cell::new(Screen::of(&std::io::stderr()).filter(|_| !is_dumb())),
            drawn: Cell::new(false),
        }
    }

    pub fn draw(&self, progress: &Progress, elapsed: Duration) {
        let text = describe(progress.fraction(), progress.rows_read(), elapsed);
        let stage = if progress.is_committing() {
            ", committing"
        } else {
            ""
        };
        self.show(&(text + stage));
    }

    /// Gives false if there is no terminal to show it on.
    pub fn show(&self, text: &str) -> bool {
        if let Some(screen) = self.screen.get() {
            let text: String = text.chars().take(screen.width.saturating_sub(1)).collect();
            write_stderr(&format!("{CLEAR_LINE}{text}"));
            self.drawn.set(true);
        }
        self.drawn.get()
    }

    /// Erases the line, and draws it no more.
    pub fn close(&self) {
        self.screen.set(None);
        self.erase();
    }

    pub fn erase(&self) {
        if self.drawn.take() {
            write_stderr(CLEAR_LINE);
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.close();
    }
}

fn describe(fraction: Option<f64>, rows: u64, elapsed: Duration) -> String {
    let mut text = match fraction {
        // Work remains after the last row is read, so the bar never says 100%.
        Some(fraction) => {
            let percent = ((fraction * 100.0) as usize).min(99);
            let done = "█".repeat(percent * BAR_WIDTH / 100);
            format!("{done:░<BAR_WIDTH$} {percent:2}%  ")
        }
        None => "Running  ".to_owned(),
    };
    text += &format!("{:.1} s", elapsed.as_secs_f64());
    match rows {
        0 => text,
        1..1_000_000 => format!("{text}, {rows} rows read"),
        _ => format!("{text}, {:.1} million rows read", rows as f64 / 1e6),
    }
}
