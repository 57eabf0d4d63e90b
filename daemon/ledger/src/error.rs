//! The ways in which opening, committing and background work fail.

use std::io;
use std::path::{Path, PathBuf};

use crate::hashed_line::Newer;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{path} was written by a newer version ({detail}); run that version or a later one")]
    Newer { path: PathBuf, detail: String },
    #[error("{path} cannot be read: {error}")]
    Unreadable { path: PathBuf, error: io::Error },
    #[error(
        "the journal is damaged, and its second copy in {path} cannot be opened ({cause}). A temporary copy of that \
         failed too ({copy_cause}). No entry was changed. Make room on the card or make it writable, and start again"
    )]
    SledUnavailable { path: PathBuf, cause: String, copy_cause: String },
    #[error("there is no ledger in {path}; the daemon begins one when it first runs")]
    Absent { path: PathBuf },
    #[error("the system gives no random numbers: {0}")]
    Random(String),
}

impl OpenError {
    pub(crate) fn newer(path: &str, Newer(detail): Newer) -> Self {
        Self::Newer { path: path.into(), detail }
    }

    pub(crate) fn io(path: &str, error: io::Error) -> Self {
        Self::Unreadable { path: path.into(), error }
    }

    pub(crate) fn within(mut self, folder: &Path) -> Self {
        if let Self::Newer { path, .. }
        | Self::Unreadable { path, .. }
        | Self::SledUnavailable { path, .. }
        | Self::Absent { path } = &mut self
        {
            *path = folder.join(&path);
        }
        self
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the journal cannot be written: {0}")]
pub struct CommitError(#[from] pub io::Error);

/// A step of the background work failed. It is logged, and the step is tried again later.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("{0}")]
    Disk(#[from] io::Error),
    #[error("sled: {0}")]
    Sled(#[from] StoreError),
    #[error("{0}")]
    Unreadable(#[from] OpenError),
}
