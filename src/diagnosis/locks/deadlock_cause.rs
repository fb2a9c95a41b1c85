//! Which kind of deadlock a report describes, told from the locks held and wanted.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::deadlock::Cause;
use crate::sample::deadlock_report::{
    DeadlockReport, Party, ReportedLock, ReportedMode, ReportedScope,
};
use crate::sql_text::Verb;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classification {
    pub cause: Cause,
    /// A second cause that leaves the same locks behind.
    pub alternative: Option<Cause>,
    /// Where the waits are on several tables, the first by name.
    pub table: Option<String>,
    /// One sentence.
    pub explanation: String,
    /// Equal for recurrences of one pattern, whatever the ids, literals and order of the parties.
    /// It may differ between builds.
    pub shape: u64,
}

pub fn classify(report: &DeadlockReport) -> Classification {
    let waits: Vec<Wait> = report.parties.iter().filter_map(Wait::of).collect();
    let is_whole = waits.len() >= 2 && waits.len() == report.parties.len();
    let verdict = [
        upgrade,
        inserts_into_gaps,
        insert_behind_duplicate,
        opposite_order,
    ]
    .iter()
    .filter(|_| is_whole)
    .find_map(|pattern| pattern(&waits))
    .unwrap_or_else(|| unknown(&waits, is_whole));
    Classification {
        cause: verdict.cause,
        alternative: verdict.alternative,
        table: tables(&waits).first().map(|table| (*table).to_owned()),
        explanation: verdict.explanation,
        shape: shape(verdict.cause, &waits),
    }
}

struct Verdict {
    cause: Cause,
    alternative: Option<Cause>,
    explanation: String,
}

struct Wait<'a> {
    party: &'a Party,
    wanted: &'a ReportedLock,
}

impl<'a> Wait<'a> {
    fn of(party: &'a Party) -> Option<Self> {
        let wanted = party.waits_for.as_ref()?;
        Some(Self { party, wanted })
    }

    fn is_for_gap(&self) -> bool {
        self.wanted.scope == ReportedScope::InsertIntention
    }

    fn is_insert(&self) -> bool {
        self.party
            .statement
            .as_ref()
            .is_some_and(|text| text.verb() == Verb::Insert)
    }

    fn is_upsert(&self) -> bool {
        self.is_insert()
            && self
                .party
                .statement
                .iter()
                .any(|text| text.mentions("duplicate") || text.mentions("replace"))
    }

    fn is_upgrade(&self) -> bool {
        self.wanted.mode == ReportedMode::Exclusive
            && covers_record(self.wanted)
            && self.party.holds.iter().any(|held| {
                held.mode == ReportedMode::Shared
                    && covers_record(held)
                    && held.shares_a_record_with(self.wanted)
            })
    }
}

/// A party wants to write a row on which it holds a shared lock.
fn upgrade(waits: &[Wait]) -> Option<Verdict> {
    let wait = waits.iter().find(|wait| wait.is_upgrade())?;
    let table = &wait.wanted.table;
    if waits.iter().all(Wait::is_insert) {
        return Some(Verdict {
            cause: Cause::DuplicateKey,
            alternative: Some(Cause::LockUpgrade),
            explanation: format!(
                "Inserts of one key into {table} each held a shared lock on the existing entry, as \
                 the duplicate check takes, and then needed an exclusive one."
            ),
        });
    }
    let origin = if wait.party.rows_changed > 0 {
        "perhaps from the foreign-key check of a child row that it had written"
    } else {
        "probably from a locking read"
    };
    Some(Verdict {
        cause: Cause::LockUpgrade,
        alternative: None,
        explanation: format!(
            "A transaction held a shared lock on a row of {table}, {origin}, and asked for an \
             exclusive one while another transaction wanted the same row."
        ),
    })
}

/// Every party wants to insert into a gap that another has locked.
fn inserts_into_gaps(waits: &[Wait]) -> Option<Verdict> {
    if !waits.iter().all(Wait::is_for_gap) {
        return None;
    }
    let gap = waits
        .iter()
        .flat_map(|wait| &wait.party.holds)
        .filter(|held| matches!(held.scope, ReportedScope::Gap | ReportedScope::NextKey))
        // A duplicate check's lock is shared, so one exclusive lock points to a locking read.
        .max_by_key(|held| held.mode == ReportedMode::Exclusive)?;
    let place = place(gap);
    Some(if gap.mode == ReportedMode::Shared {
        Verdict {
            cause: Cause::DuplicateKey,
            alternative: Some(Cause::GapInsert),
            explanation: format!(
                "Inserts into {place} were blocked by each other's shared gap locks, which are left \
                 either by waiting for a duplicate key that was then rolled back or by checking for \
                 a missing key under a shared lock."
            ),
        }
    } else {
        Verdict {
            cause: Cause::GapInsert,
            // An upsert's duplicate check is the one that locks exclusively.
            alternative: waits
                .iter()
                .all(Wait::is_upsert)
                .then_some(Cause::DuplicateKey),
            explanation: format!(
                "Each transaction locked a gap in {place}, as FOR UPDATE, UPDATE or DELETE of a \
                 missing key does, and then tried to insert where another held such a lock."
            ),
        }
    })
}

/// One insert waits to check a duplicate, and its request closes the gap to the key's owner.
fn insert_behind_duplicate(waits: &[Wait]) -> Option<Verdict> {
    let checker = waits.iter().find(|checker| {
        checker.is_insert()
            && checker.wanted.scope == ReportedScope::NextKey
            && waits.iter().any(|owner| {
                owner.is_for_gap() && owner.wanted.shares_a_record_with(checker.wanted)
            })
    })?;
    Some(Verdict {
        cause: Cause::DuplicateKey,
        alternative: None,
        explanation: format!(
            "An insert into {} waited to check a key that another transaction had written, and its \
             request kept that transaction from inserting next to the key.",
            place(checker.wanted)
        ),
    })
}

/// Every party waits for a row, and not all for the same one.
fn opposite_order(waits: &[Wait]) -> Option<Verdict> {
    let first = waits.first()?.wanted;
    let all_for_rows = waits
        .iter()
        .all(|wait| covers_record(wait.wanted) && !wait.wanted.records.is_empty());
    let rows_differ = waits
        .iter()
        .any(|wait| !wait.wanted.shares_a_record_with(first));
    (all_for_rows && rows_differ).then(|| Verdict {
        cause: Cause::LockOrder,
        alternative: None,
        explanation: format!(
            "The transactions locked rows of {} in different orders, so each waited for a row that \
             another held.",
            tables(waits).join(" and ")
        ),
    })
}

fn unknown(waits: &[Wait], is_whole: bool) -> Verdict {
    let explanation = if is_whole {
        format!(
            "The locks on {} match no known pattern.",
            tables(waits).join(" and ")
        )
    } else {
        "The server's report is too incomplete to show the cause.".to_owned()
    };
    Verdict {
        cause: Cause::Unknown,
        alternative: None,
        explanation,
    }
}

fn covers_record(lock: &ReportedLock) -> bool {
    matches!(lock.scope, ReportedScope::Record | ReportedScope::NextKey)
}

fn place(lock: &ReportedLock) -> String {
    match &lock.index {
        Some(index) => format!("index {index} of {}", lock.table),
        None => lock.table.clone(),
    }
}

fn tables<'a>(waits: &[Wait<'a>]) -> Vec<&'a str> {
    let names: BTreeSet<_> = waits
        .iter()
        .map(|wait| wait.wanted.table.as_str())
        .collect();
    names.into_iter().collect()
}

/// Held locks are left out, since MySQL 5.7 shows them for one party only. A statement counts up to
/// its first literal, since the length of its lists and the place of the server's cut vary.
fn shape(cause: Cause, waits: &[Wait]) -> u64 {
    let parties: BTreeSet<u64> = waits
        .iter()
        .map(|Wait { party, wanted }| {
            let masked = party.statement.as_ref().map(|text| text.masked());
            let opening = masked.as_deref().and_then(|text| text.split('?').next());
            hash((
                opening,
                &wanted.table,
                &wanted.index,
                wanted.mode,
                wanted.scope,
            ))
        })
        .collect();
    hash((cause, parties))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
