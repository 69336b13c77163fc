//! Keeps earlier input in a file that only its owner can read, without the secrets in it.

use std::env;
use std::path::PathBuf;

use rustyline::history::{FileHistory, History as _};

use super::editor::Editor;
use crate::terminal::write_stderr;

pub const SIZE: usize = 5000;

pub struct History {
    /// What the file holds. The editor has its own list, in which new secrets can be recalled.
    saved: FileHistory,
    /// `None` once it has proved unusable.
    file: Option<PathBuf>,
}

impl History {
    pub fn load(editor: &mut Editor) -> rustyline::Result<Self> {
        let variable = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let file = variable("PAIMON_SQL_HISTORY").or_else(|| {
            let state = variable("XDG_STATE_HOME");
            let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
            Some(state.join("paimon-sql/history"))
        });
        // The editor would change a device's permissions, so `/dev/null` is never handed to it.
        let file = file.filter(|file| file.is_file() || !file.exists());
        let mut saved = FileHistory::new();
        saved.set_max_len(SIZE)?;
        if let Some(file) = &file {
            // There is no file before the first input, and `add` reports other faults.
            let _ = editor.load_history(file).and(saved.load(file));
        }
        Ok(Self { saved, file })
    }

    /// Saves at once, so that nothing is lost if the process is killed.
    pub fn add(&mut self, editor: &mut Editor, input: &str) {
        let added = editor.add_history_entry(input.trim_end());
        let Some(file) = &self.file else { return };
        let saved = added.and_then(|_| {
            file.parent().map(std::fs::create_dir_all).transpose()?;
            self.saved
                .add_owned(paimon_datafusion::internal::masked(input.trim_end()))?;
            self.saved.append(file)
        });
        if let Err(cause) = saved {
            let file = file.display();
            write_stderr(&format!(
                "note: history is not saved, because {file}: {cause}\n"
            ));
            self.file = None;
        }
    }
}
