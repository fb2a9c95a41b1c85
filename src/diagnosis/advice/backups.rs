//! A backup holds a snapshot for as long as it takes, by design.

use crate::report::{Finding, Level};
use crate::sample::Purpose;

pub const BACKUP_REMEDY: &str =
    "Let the backup finish. Until then, schema changes on its tables wait and old rows are kept.";

/// A warning whose first culprit is a backup becomes a note, with no offer to end anyone.
pub fn excusing_a_backup(finding: Finding) -> Finding {
    let is_backup = finding
        .culprits
        .first()
        .is_some_and(|first| first.purpose == Purpose::Backup);
    match finding.level {
        Level::Warning if is_backup => Finding {
            level: Level::Info,
            remedy: BACKUP_REMEDY.to_owned(),
            actions: Vec::new(),
            ..finding
        },
        _ => finding,
    }
}
