//! The algorithm that the changes of one `ALTER TABLE` allow together, and the locks of that.

use std::collections::{BTreeMap, BTreeSet};

use super::advice::mysql as advice;
use super::mysql_rules::{Fact, Outcome, RULES};
use super::mysql_shape::{self, Order};
use super::{Predicted, Problem, Replay};
use crate::human;
use crate::preflight::command::{Algorithm, LockClause};
use crate::preflight::forecast::{Role, Span, WorkKind};
use crate::sample::LockMode;
use crate::sample::MetadataMode::{Exclusive, SharedNoWrite, SharedReadOnly, SharedUpgradable};
use crate::sample::schema::{Index, Table, TableKind, TableName};

/// Engines that copy for all but a change to the table's definition.
const COPYING_ENGINES: [&str; 5] = ["myisam", "aria", "memory", "csv", "archive"];

/// Each can do whatever those before it can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    #[default]
    Instant,
    /// In place, touching no rows.
    Metadata,
    BuildIndex,
    Rebuild,
    Copy,
}

/// What the actions of one statement need.
#[derive(Default)]
pub struct Plan {
    method: Method,
    /// The method if every guess were wrong.
    certain_method: Method,
    /// In place, yet with writes shut out.
    stops_writes: bool,
    facts: BTreeSet<Fact>,
    advice: Vec<&'static str>,
    pub guesses: Vec<String>,
    /// What the statement does that there are no rules for.
    pub unknown: Vec<String>,
    pub order: Order,
    /// The indexes that the table had and keeps: the name now, and the name before.
    pub kept_indexes: BTreeMap<String, String>,
    /// The columns that get another collation, and those that get longer.
    pub recollated: Vec<String>,
    pub lengthened: Vec<String>,
    /// The generated columns that are named in `MODIFY` or `CHANGE`.
    pub redefined: Vec<String>,
    pub dropped_indexes: Vec<Index>,
    pub new_parents: Vec<TableName>,
    pub algorithm: Option<Algorithm>,
    pub lock: Option<LockClause>,
}

impl Plan {
    pub fn new(table: &Table) -> Self {
        let names = table.indexes.iter().map(|index| &index.name);
        Self {
            order: Order::of(table),
            kept_indexes: names.map(|name| (name.clone(), name.clone())).collect(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, fact: Fact) {
        self.facts.insert(fact);
    }

    pub fn needs(&mut self, method: Method) {
        self.certain_method = self.certain_method.max(method);
        self.method = self.method.max(method);
    }

    pub fn copies(&mut self, advice: &'static str) {
        self.needs(Method::Copy);
        self.advice.push(advice);
    }

    pub fn may_copy(&mut self, guess: String) {
        self.method = Method::Copy;
        self.guesses.push(guess);
    }

    pub fn blocks(&mut self, method: Method, advice: &'static str) {
        self.needs(method);
        self.stops_writes = true;
        self.advice.push(advice);
    }

    fn has(&self, fact: &Fact) -> bool {
        match fact {
            Fact::BeyondInstant => self.certain_method > Method::Instant,
            Fact::BeyondMetadata => self.certain_method > Method::Metadata,
            Fact::Rebuilds => self.certain_method == Method::Rebuild,
            _ => self.facts.contains(fact),
        }
    }

    fn reshapes_rows(&self) -> bool {
        [Fact::AddsColumn, Fact::DropsColumn, Fact::MovesColumn]
            .iter()
            .any(|fact| self.has(fact))
    }

    fn apply_rules(&mut self) {
        for rule in RULES {
            let any = |facts: &[Fact]| facts.iter().any(|fact| self.has(fact));
            if self.certain_method == Method::Copy {
                return;
            } else if !rule.when.iter().all(|group| any(group)) || any(rule.unless) {
                continue;
            }
            match rule.outcome {
                Outcome::Metadata => self.needs(Method::Metadata),
                Outcome::Rebuild => self.needs(Method::Rebuild),
                Outcome::StopsWrites => self.stops_writes = true,
                Outcome::Copy => self.needs(Method::Copy),
            }
            self.advice
                .extend(Some(rule.advice).filter(|advice| !advice.is_empty()));
        }
    }
}

impl Replay<'_> {
    /// What the actions need of each other and of the table.
    pub(super) fn combine(&mut self, table: &TableName, before: &Table, plan: &mut Plan) {
        let after = self.catalog.table(table);
        let kept = (after.indexes.iter()).map(|index| plan.kept_indexes.get(&index.name).cloned());
        plan.facts.extend(mysql_shape::facts(
            before,
            after,
            &plan.order,
            &Vec::from_iter(kept),
        ));
        let max_row_versions = if self.is_mysql_from(9, 1, 0) { 255 } else { 64 };
        let more = [
            (Fact::Mysql, !self.is_mariadb()),
            (Fact::MariaDb, self.is_mariadb()),
            (
                Fact::AppendsInstantly,
                self.is_mysql_from(8, 0, 12) || self.is_mariadb_from(10, 3),
            ),
            (
                Fact::ReshapesInstantly,
                self.is_mysql_from(8, 0, 29) || self.is_mariadb_from(10, 4),
            ),
            (Fact::Partitioned, before.kind == TableKind::Partitioned),
            (
                Fact::OutOfRowVersions,
                before.row_versions >= max_row_versions,
            ),
            (
                Fact::AsksInplace,
                plan.algorithm == Some(Algorithm::Inplace),
            ),
        ];
        plan.facts.extend(
            more.into_iter()
                .filter_map(|(fact, holds)| holds.then_some(fact)),
        );
        plan.apply_rules();
        // PARTITION BY KEY () follows the primary key, and then every row moves.
        if plan.has(&Fact::Partitioned) && plan.has(&Fact::AddsPrimaryKey) {
            plan.unknown
                .push("a new primary key on a partitioned table".to_owned());
        }
        let changes_files = plan.reshapes_rows()
            || plan.method > Method::Metadata
            || [
                Fact::DropsIndex,
                Fact::ChangesDefinition,
                Fact::SetsOption,
                Fact::RedefinesColumn,
                Fact::AddsVirtual,
                Fact::DropsVirtual,
            ]
            .iter()
            .any(|fact| plan.has(fact));
        if before.other_engine.is_some() && changes_files {
            plan.copies(advice::ONLINE_TOOL);
        }
        if self.catalog.schema.defaults.always_copies && plan.algorithm.is_none() {
            plan.copies(advice::PIN_INPLACE);
        }
    }

    /// The rules may call a change harmless only on a table whose every feature they know.
    pub(super) fn vet(&self, table: &TableName, before: &Table, plan: &Plan) -> Predicted {
        // MariaDB can copy a partitioned table in spite of ALGORITHM=INSTANT.
        let is_pinned = plan.lock == Some(LockClause::None)
            || plan.algorithm == Some(Algorithm::Instant) && !self.is_mariadb();
        let is_harmful = plan.method == Method::Copy || plan.stops_writes;
        if is_pinned || is_harmful || !self.catalog.is_live(table) {
            return Ok(());
        }
        let engine = (before.other_engine.iter())
            .filter(|engine| !COPYING_ENGINES.contains(&engine.as_str()))
            .map(|engine| format!("the engine {engine}"));
        let unknown = Vec::from_iter(before.unknown_features.iter().cloned().chain(engine));
        let cause = if !unknown.is_empty() {
            format!(
                "{table} has {}, for which preflight has no rules",
                human::list(unknown, 3)
            )
        } else if let Some(change) = plan.unknown.first() {
            format!("preflight has no rules for {change}")
        } else if before.columns.is_empty() {
            format!(
                "the columns and indexes of {table} cannot be seen without {}",
                self.settling_grant(table)
            )
        } else {
            return Ok(());
        };
        Err(Problem::Unknown(format!(
            "{cause}; add LOCK=NONE, so that the server refuses rather than stop writes"
        )))
    }

    /// `ALGORITHM` and `LOCK` can force a worse method, or make the server refuse one.
    pub(super) fn obey_clauses(&mut self, plan: &mut Plan) {
        let limit = match plan.algorithm {
            Some(Algorithm::Instant) => Method::Instant,
            Some(Algorithm::Nocopy) => Method::BuildIndex,
            Some(Algorithm::Inplace) => Method::Rebuild,
            _ => Method::Copy,
        };
        if plan.algorithm == Some(Algorithm::Copy) {
            let needless = plan.method < Method::Copy;
            plan.copies(if needless {
                advice::NO_CLAUSE
            } else {
                advice::ONLINE_TOOL
            });
        }
        let lets_writes = plan.lock == Some(LockClause::None);
        // MariaDB copies online from 11.2 on, where it can; LOCK=NONE makes it refuse where it cannot.
        let copies_online = self.is_mariadb_from(11, 2);
        let limit = if lets_writes && !copies_online {
            limit.min(Method::Rebuild)
        } else {
            limit
        };

        if limit < Method::Rebuild
            && !self.is_mariadb()
            && (limit != Method::Instant || !self.is_mysql_from(8, 0, 12))
        {
            self.refuse("this server does not have that ALGORITHM");
        } else if limit == Method::Instant && plan.lock.is_some() && !self.is_mariadb() {
            self.refuse("ALGORITHM=INSTANT takes no LOCK clause");
        } else if plan.certain_method > limit {
            let needed = if plan.certain_method == Method::Copy {
                "ALGORITHM=COPY, which stops writes"
            } else {
                "ALGORITHM=INPLACE"
            };
            self.refuse(format!(
                "the change needs {needed}, and the statement rules that out"
            ));
        } else if lets_writes && plan.stops_writes {
            self.refuse("the change has to stop writes, and LOCK=NONE rules that out");
        } else if plan.method > limit {
            plan.guesses.clear();
            self.note("the server will refuse it, doing no harm, if it needs more than its ALGORITHM and LOCK allow");
            plan.method = plan.certain_method;
        } else if plan.method == Method::Copy && copies_online && plan.lock.is_none() {
            plan.guesses.push("the copy stops writes; MariaDB 11.2 and later can copy most tables online, and LOCK=NONE insists on that".into());
        }
    }

    pub(super) fn carry_out(&mut self, table: &TableName, plan: &Plan) {
        let work = match plan.method {
            Method::Instant | Method::Metadata => None,
            Method::BuildIndex => Some(WorkKind::BuildIndex),
            Method::Rebuild => Some(WorkKind::Rewrite),
            Method::Copy => Some(WorkKind::Copy),
        };
        let during = match plan.lock {
            Some(LockClause::Exclusive) => Exclusive,
            Some(LockClause::Shared) => SharedNoWrite,
            None if plan.method == Method::Copy || plan.stops_writes => SharedNoWrite,
            _ => SharedUpgradable,
        };
        // The target comes first in the list, though the actions have named other tables already.
        let related = std::mem::take(&mut self.step.locks);
        if work.is_some() {
            self.mdl(table, during, Role::Target);
        }
        if during != Exclusive || work.is_none() {
            self.lock_for(
                table,
                LockMode::Metadata(Exclusive),
                Role::Target,
                Span::Briefly,
            );
        }
        for parent in plan
            .new_parents
            .iter()
            .filter(|parent| plan.method == Method::Copy && *parent != table)
        {
            if self.is_mariadb() {
                self.mdl(parent, SharedNoWrite, Role::ForeignKeyParent);
            } else if self.is_mysql_from(8, 0, 3) {
                self.mdl(parent, SharedReadOnly, Role::ForeignKeyParent);
            } else {
                self.note(format!("the rows of {parent} that the copy refers to stay locked against updates until it ends"));
            }
        }
        related.into_iter().for_each(|lock| self.keep(lock));

        let refused = self.step.refusal.is_some();
        if let Some(kind) = work.filter(|_| !refused) {
            self.work(table, kind, "");
        }
        let versioned = self.is_mysql_from(8, 0, 29) && plan.reshapes_rows();
        let changed = self.catalog.table_mut(table);
        plan.order.write_to(changed);
        if plan.method >= Method::Rebuild {
            (changed.row_versions, changed.has_document_ids) = (0, false);
        } else {
            changed.row_versions = changed.row_versions.saturating_add(versioned.into());
            changed.has_document_ids = plan.has(&Fact::HasDocumentIds);
        }
        if !self.catalog.is_live(table) {
            return;
        }
        plan.guesses.iter().for_each(|guess| self.guess(guess));
        plan.advice.iter().for_each(|advice| self.advise(*advice));
        let unpinned = plan.algorithm.is_none() && plan.lock.is_none();
        if matches!(plan.lock, Some(LockClause::Shared | LockClause::Exclusive))
            && work.is_some()
            && plan.advice.is_empty()
        {
            self.advise(advice::NO_CLAUSE);
        } else if unpinned && plan.method == Method::Instant && plan.reshapes_rows() {
            self.advise(advice::PIN_INSTANT);
        } else if unpinned
            && (!plan.guesses.is_empty() || plan.method == Method::BuildIndex && !plan.stops_writes)
        {
            self.advise(advice::PIN_INPLACE);
        }
    }
}
