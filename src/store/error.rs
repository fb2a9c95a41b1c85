//! Why the store cannot be used, and what fixes it.

use std::path::{Path, PathBuf};

use crate::sample::Gap;

const SQLITE_CORRUPT: u32 = 11;
const SQLITE_NOTADB: u32 = 26;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no state directory, since state_dir, STATE_DIRECTORY and HOME are all unset")]
    NoDirectory,
    #[error("there is no store at {}; give the daemon's --config.file, which names its state_dir", path.display())]
    Absent { path: PathBuf },
    #[error("the store {} is from a newer dbtriage (format {version}) and is left untouched", path.display())]
    Newer { path: PathBuf, version: i64 },
    #[error("the store {} is from an older dbtriage (format {version}); `dbtriage serve` upgrades it", path.display())]
    Older { path: PathBuf, version: i64 },
    #[error("the store {} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the store {} cannot be used: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
}

impl StoreError {
    pub(super) fn of(path: &Path, error: impl Into<sqlx::Error>) -> Self {
        let path = path.to_owned();
        let (code, cause) = match error.into() {
            sqlx::Error::Database(error) => (
                error.code().and_then(|code| code.parse::<u32>().ok()),
                error.message().to_owned(),
            ),
            sqlx::Error::Io(error) => (None, error.to_string()),
            error => (None, error.to_string()),
        };
        // An extended code has its primary code in the low byte.
        match code.map(|code| code & 0xff) {
            Some(SQLITE_CORRUPT | SQLITE_NOTADB) => Self::Damaged { path, cause },
            _ => Self::Unusable { path, cause },
        }
    }
}

impl From<&StoreError> for Gap {
    fn from(error: &StoreError) -> Self {
        let remedy = match error {
            StoreError::NoDirectory => "Set state_dir in the config file and restart dbtriage.",
            StoreError::Newer { .. } => {
                "Run the newer dbtriage, or move the file away to begin a new store."
            }
            StoreError::Damaged { .. } => {
                "Check the disk. The next write keeps the file under another name and begins a new store."
            }
            _ => {
                "Free space in the state directory, or let dbtriage's user write there. No restart is needed."
            }
        };
        Self::new(error.to_string(), remedy)
    }
}
