//! Notices when files change, by their metadata alone.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Links are followed, so the swap by which Kubernetes updates a mounted file is a change. So is `chmod`.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|metadata| Self {
            inode: metadata.ino(),
            bytes: metadata.size(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

#[derive(Clone)]
struct Watched {
    path: PathBuf,
    when_read: Option<Stamp>,
    at_last_look: Option<Stamp>,
}

#[derive(Clone, Default)]
pub struct Stamps(Vec<Watched>);

impl Stamps {
    /// Call it before the file is read, so that no change falls in between.
    pub fn add(&mut self, path: &Path) {
        let stamp = Stamp::of(path);
        self.0.push(Watched {
            path: path.to_owned(),
            when_read: stamp,
            at_last_look: stamp,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a file has changed and all have rested since the last look: half a file may be valid too.
    pub fn have_settled_anew(&mut self) -> bool {
        let mut all_rest = true;
        for file in &mut self.0 {
            let stamp = Stamp::of(&file.path);
            all_rest &= std::mem::replace(&mut file.at_last_look, stamp) == stamp;
        }
        all_rest
            && self
                .0
                .iter()
                .any(|file| file.at_last_look != file.when_read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_counts_as_changed_once_it_rests() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut stamps = Stamps::default();
        stamps.add(file.path());
        assert!(!stamps.have_settled_anew());
        for text in ["half", "half and whole"] {
            std::fs::write(&file, text).unwrap();
            assert!(!stamps.have_settled_anew());
        }
        assert!(stamps.have_settled_anew());
    }
}
