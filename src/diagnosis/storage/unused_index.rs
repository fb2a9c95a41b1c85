//! `unused_index`: indexes that no member of the cluster reads, and those that another index covers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::Threshold;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Index, IndexedTable, Role, TableName};

/// How long an index must have gone unread before its DROP is offered.
const UNUSED_INDEX: Threshold = Threshold::seconds("unused_index", 7 * 86_400);

diagnosis! {
    kind: UnusedIndex,
    thresholds: [UNUSED_INDEX],
    collectors: [Indexes],
    labels: ObjectAndApplication,
    prevention: "Drop an index together with the last statement that needed it.",
    detector: UnusedIndex::default(),
}

const MAX_TABLES: usize = 10;

type Tables = Arc<BTreeMap<TableName, IndexedTable>>;

/// Works only when a member has read its indexes anew, and repeats its findings in between.
#[derive(Default)]
pub struct UnusedIndex {
    /// Ours first.
    readings: Vec<Tables>,
    sees_every_reader: bool,
    findings: Vec<Finding>,
}

/// An index as the whole cluster uses it.
struct Verdict<'a> {
    index: &'a Index,
    is_read: bool,
    observed_seconds: f64,
    covered_by: Option<&'a str>,
}

impl Detector for UnusedIndex {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        // Indexes are dropped on the primary. A member that is down may be the one that reads them.
        let peers: Option<Vec<Member<'_>>> = other_servers(context).map(Member::of).collect();
        let Some(peers) = peers.filter(|_| context.sample.server.role == Role::Primary) else {
            return;
        };
        let members = std::iter::once(Member::own(context)).chain(peers);
        let readings: Vec<Tables> = members
            .map(|member| Arc::clone(&member.sample.slow.indexes))
            .collect();
        let sees_every_reader = context.measures.unwatched_readers.is_empty();
        let earlier = self.readings.iter().map(Arc::as_ptr);
        let is_same = earlier.eq(readings.iter().map(Arc::as_ptr));
        if !is_same || sees_every_reader != self.sees_every_reader {
            (self.readings, self.sees_every_reader) = (readings, sees_every_reader);
            self.findings = self.judge(context);
        }
        out.findings.extend(self.findings.iter().cloned());
    }
}

#[derive(serde::Serialize)]
struct IndexEvidence<'a> {
    name: &'a str,
    columns: &'a [String],
    size_bytes: Option<u64>,
    unused: bool,
    covered_by: Option<&'a str>,
    observed_seconds: f64,
}

#[derive(serde::Serialize)]
struct TableEvidence<'a> {
    database: Option<&'a String>,
    indexes: Vec<IndexEvidence<'a>>,
    size_bytes: u64,
    observed_seconds: f64,
    servers: usize,
}

impl UnusedIndex {
    /// One finding for each table, the most wasteful first.
    fn judge(&self, context: &Context<'_>) -> Vec<Finding> {
        let own = self.readings.iter().take(1).flat_map(|all| all.keys());
        let mut tables: Vec<(&TableName, Vec<Verdict<'_>>)> = own
            .filter_map(|name| {
                let copies = self.readings.iter().map(|tables| tables.get(name));
                Some((name, verdicts(&copies.collect::<Option<Vec<_>>>()?)?))
            })
            .collect();
        tables.sort_by_key(|(_, verdicts)| Reverse(size_bytes(verdicts)));
        let findings = (tables.iter()).filter_map(|(name, of)| self.finding(context, name, of));
        findings.take(MAX_TABLES).collect()
    }

    fn finding(
        &self,
        context: &Context<'_>,
        name: &TableName,
        verdicts: &[Verdict<'_>],
    ) -> Option<Finding> {
        let object = format!("{}.{}", name.schema, name.table);
        let observed_seconds = verdicts
            .iter()
            .map(|verdict| verdict.observed_seconds)
            .reduce(f64::min)?;
        let min_seconds = context.target.thresholds.get(UNUSED_INDEX);
        let may_drop = |verdict: &&Verdict<'_>| {
            self.sees_every_reader && !verdict.is_read && verdict.observed_seconds >= min_seconds
        };
        let indexes = verdicts.iter().map(|verdict| IndexEvidence {
            name: &verdict.index.name,
            columns: &verdict.index.columns,
            size_bytes: verdict.index.size_bytes,
            unused: !verdict.is_read,
            covered_by: verdict.covered_by,
            observed_seconds: verdict.observed_seconds.round(),
        });
        let droppable = verdicts.iter().filter(may_drop).map(|one| one.index);
        let database = Some(&name.database).filter(|database| !database.is_empty());
        let key = database.map_or(object.clone(), |database| format!("{database}:{object}"));
        Some(Finding {
            summary: format!(
                "{object}{} may not need {}, going by {} of counters from {}.",
                human::optional(database, |database| format!(" in {database}")),
                human::list(verdicts.iter().map(described), 3),
                human::duration(observed_seconds),
                human::count(self.readings.len(), "server"),
            ),
            evidence: Evidence::of(TableEvidence {
                database,
                indexes: indexes.collect(),
                size_bytes: size_bytes(verdicts),
                observed_seconds: observed_seconds.round(),
                servers: self.readings.len(),
            }),
            remedy: remedy(context, min_seconds, self.sees_every_reader),
            actions: context.advisor().drop_indexes(name, droppable),
            object: Some(object),
            ..context.finding(Kind::UnusedIndex, Level::Info, &key)
        })
    }
}

/// `copies` is one table on each member, ours first. Largest first; `None` if the table has seen no use at all.
fn verdicts<'a>(copies: &[&'a IndexedTable]) -> Option<Vec<Verdict<'a>>> {
    let own = copies
        .first()
        .filter(|_| copies.iter().any(|copy| copy.is_in_use))?;
    let across_members = |index: &'a Index| {
        let twins: Vec<&Index> = copies
            .iter()
            .map(|copy| copy.indexes.iter().find(|twin| twin.name == index.name))
            .collect::<Option<_>>()?;
        Some(Verdict {
            index,
            is_read: twins.iter().any(|twin| twin.is_read),
            observed_seconds: twins
                .iter()
                .map(|twin| twin.observed_seconds)
                .reduce(f64::min)?,
            covered_by: None,
        })
    };
    let all: Vec<Verdict<'a>> = own.indexes.iter().filter_map(across_members).collect();
    let mut verdicts: Vec<Verdict<'a>> = all
        .iter()
        .filter(|verdict| !verdict.index.is_protected)
        .map(|verdict| Verdict {
            covered_by: all
                .iter()
                .filter(|other| covers(other, verdict))
                .map(|other| other.index.name.as_str())
                .min(),
            ..*verdict
        })
        .filter(|verdict| !verdict.is_read || verdict.covered_by.is_some())
        .collect();
    verdicts.sort_by_key(|verdict| (Reverse(verdict.index.size_bytes), &verdict.index.name));
    Some(verdicts)
}

/// An index in use is never redundant to one that is itself reported as unused, and of two twins only one is redundant.
fn covers(wider: &Verdict<'_>, narrower: &Verdict<'_>) -> bool {
    let (Some(long), Some(short)) = (&wider.index.ordering, &narrower.index.ordering) else {
        return false;
    };
    let rank = |Verdict { index, is_read, .. }: &Verdict<'_>| {
        (index.is_protected, *is_read, Reverse(index.name.clone()))
    };
    let stays = wider.index.is_protected || wider.is_read || !narrower.is_read;
    long.starts_with(short) && stays && (long.len() > short.len() || rank(wider) > rank(narrower))
}

fn size_bytes(verdicts: &[Verdict<'_>]) -> u64 {
    let sizes = verdicts.iter().filter_map(|one| one.index.size_bytes);
    sizes.fold(0, u64::saturating_add)
}

/// `by_note (12 MB, never read)`.
fn described(verdict: &Verdict<'_>) -> String {
    let usage = ["never read", "in use"][usize::from(verdict.is_read)].to_owned();
    let cover = (verdict.covered_by).map(|wider| format!("covered by {wider}"));
    let size = verdict.index.size_bytes.map(human::bytes);
    let facts = [size, Some(usage), cover];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    format!("{} ({})", verdict.index.name, facts.join(", "))
}

fn remedy(context: &Context<'_>, min_seconds: f64, sees_every_reader: bool) -> String {
    let withheld = if sees_every_reader {
        format!(
            "A DROP is offered only for one that nothing has read for {}.",
            human::duration(min_seconds)
        )
    } else {
        "No DROP is offered while an Aurora reader goes unwatched.".to_owned()
    };
    let uncounted = context.advisor().uncounted_index_use();
    format!(
        "Each index slows writes and competes for the buffer pool. {withheld} Before dropping one, check for rare jobs and for \
         replicas outside the target's `cluster`{uncounted}."
    )
}
