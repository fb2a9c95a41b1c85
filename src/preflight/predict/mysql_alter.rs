//! How MySQL carries out an `ALTER TABLE`: the algorithm that its actions allow together, and the locks of that.

use super::advice::mysql as advice;
use super::{Predicted, Replay};
use crate::preflight::command::{
    Action, Algorithm, Generated, LockClause, MysqlAction, NewColumn, NewForeignKey, NewIndex,
};
use crate::preflight::forecast::{Role, Span, WorkKind};
use crate::sample::LockMode;
use crate::sample::MetadataMode::{Exclusive, SharedNoWrite, SharedReadOnly, SharedUpgradable};
use crate::sample::schema::{IndexKind, TableName};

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
    /// Adds, drops or moves a stored column, which is instant or else a rebuild.
    pub reshapes_rows: bool,
    adds_virtual_column: bool,
    /// In place, yet with writes shut out.
    stops_writes: bool,
    drops_primary_key: bool,
    adds_primary_key: bool,
    new_parents: Vec<TableName>,
    advice: Vec<&'static str>,
    algorithm: Option<Algorithm>,
    lock: Option<LockClause>,
}

impl Plan {
    pub fn needs(&mut self, method: Method) {
        self.certain_method = self.certain_method.max(method);
        self.may_need(method);
    }

    pub fn may_need(&mut self, method: Method) {
        self.method = self.method.max(method);
    }

    pub fn copies(&mut self, advice: &'static str) {
        self.needs(Method::Copy);
        self.advice.push(advice);
    }

    pub fn may_copy(&mut self, advice: &'static str) {
        self.may_need(Method::Copy);
        self.advice.push(advice);
    }

    fn blocks(&mut self, method: Method) {
        self.needs(method);
        self.stops_writes = true;
        self.advice.push(advice::ONLINE_TOOL);
    }
}

impl Replay<'_> {
    /// The contents of `CREATE TABLE`.
    pub(super) fn mysql_elements(&mut self, table: &TableName, elements: &[Action]) -> Predicted {
        elements
            .iter()
            .try_for_each(|element| self.mysql_action(table, element, &mut Plan::default()))
    }

    pub(super) fn mysql_alter(&mut self, table: &TableName, actions: &[Action]) -> Predicted {
        let before = self.catalog.table(table);
        let fulltext = before
            .indexes
            .iter()
            .any(|index| index.kind == IndexKind::Fulltext);
        let spatial = before
            .indexes
            .iter()
            .any(|index| index.kind == IndexKind::Spatial);
        let mut plan = Plan::default();
        actions
            .iter()
            .try_for_each(|action| self.mysql_action(table, action, &mut plan))?;
        self.combine(table, &mut plan, fulltext, spatial);
        self.obey_clauses(&mut plan);
        self.carry_out(table, &plan);
        if !matches!(actions, [Action::Mysql(MysqlAction::Keys)]) {
            self.lock_children(table);
        }
        for action in actions {
            if let Action::RenameTable {
                schema,
                name: Some(name),
            } = action
            {
                self.lock_parents(table);
                let schema = schema
                    .as_ref()
                    .or(self.search_path().first())
                    .unwrap_or(&table.schema);
                self.catalog.rename(table, &self.in_schema(schema, name));
            }
        }
        Ok(())
    }

    fn mysql_action(&mut self, table: &TableName, action: &Action, plan: &mut Plan) -> Predicted {
        match action {
            Action::AddColumn {
                column,
                if_not_exists: true,
            } if self.catalog.table(table).columns.contains_key(&column.name) => {
                self.note(format!("the column {} exists already", column.name));
            }
            Action::AddColumn { column, .. } => self.mysql_add_column(table, column, plan)?,
            Action::DropColumn { name, .. } => self.mysql_drop_column(table, name, plan),
            Action::RenameColumn { from, to } => self.mysql_rename_column(table, from, to, plan),
            Action::AddIndex(index) => self.mysql_add_index(table, index, plan),
            Action::AddForeignKey(key) => self.mysql_add_foreign_key(table, key, plan)?,
            // 5.7 parses a check and ignores it.
            Action::AddCheck(check)
                if check.validated && (self.is_mariadb() || self.is_mysql_from(8, 0, 16)) =>
            {
                plan.copies(advice::ONLINE_TOOL)
            }
            Action::DropConstraint { name, .. }
                if self.catalog.foreign_key(table, name).is_some() =>
            {
                self.drop_foreign_key(table, name, plan)
            }
            Action::DropConstraint { name, .. } if self.catalog.index(table, name).is_some() => {
                self.drop_index(table, name, plan)
            }
            Action::RenameConstraint { from, to } => {
                plan.needs(self.metadata_change());
                self.catalog.rename_constraint(table, from, to);
            }
            Action::Mysql(action) => self.mysql_own_action(table, action, plan)?,
            Action::AddCheck(_)
            | Action::DropConstraint { .. }
            | Action::SetDefault
            | Action::RenameTable { .. }
            | Action::Postgres(_) => {}
        }
        Ok(())
    }

    fn mysql_own_action(
        &mut self,
        table: &TableName,
        action: &MysqlAction,
        plan: &mut Plan,
    ) -> Predicted {
        match action {
            MysqlAction::Modify { from, column } => {
                self.modify_column(table, from, column, plan);
                column
                    .index
                    .iter()
                    .for_each(|index| self.mysql_add_index(table, index, plan));
                if column.check.is_some() {
                    plan.copies(advice::ONLINE_TOOL);
                }
            }
            MysqlAction::DropIndex(name) => self.drop_index(table, name, plan),
            MysqlAction::DropForeignKey(name) => self.drop_foreign_key(table, name, plan),
            MysqlAction::Algorithm(algorithm) => {
                plan.algorithm = Some(*algorithm).filter(|stated| *stated != Algorithm::Default)
            }
            MysqlAction::Lock(lock) => {
                plan.lock = Some(*lock).filter(|stated| *stated != LockClause::Default)
            }
            MysqlAction::Engine(engine) => {
                let engine = (engine != "innodb").then(|| engine.clone());
                plan.needs(Method::Rebuild);
                if std::mem::replace(
                    &mut self.catalog.table_mut(table).other_engine,
                    engine.clone(),
                ) != engine
                {
                    plan.copies(advice::ONLINE_TOOL);
                }
            }
            MysqlAction::Convert(encoding) => self.convert(table, encoding, plan),
            MysqlAction::DefaultEncoding(encoding) => {
                plan.needs(self.metadata_change());
                self.catalog.table_mut(table).default_collation = self.collation_of(encoding);
            }
            MysqlAction::Metadata | MysqlAction::Keys => plan.needs(self.metadata_change()),
            MysqlAction::ChangePartitions => plan.needs(Method::Metadata),
            MysqlAction::MovePartitionRows => plan.blocks(Method::Rebuild),
            MysqlAction::Rebuild => plan.needs(Method::Rebuild),
            MysqlAction::Copy => plan.copies(advice::ONLINE_TOOL),
        }
        Ok(())
    }

    /// MariaDB counts as instant most of what MySQL does in place without touching rows.
    pub(super) fn metadata_change(&self) -> Method {
        if self.is_mariadb() {
            Method::Instant
        } else {
            Method::Metadata
        }
    }

    fn mysql_add_column(
        &mut self,
        table: &TableName,
        column: &NewColumn,
        plan: &mut Plan,
    ) -> Predicted {
        match column.generated {
            Some(Generated::Virtual) => plan.adds_virtual_column = true,
            Some(Generated::Stored) => plan.copies(advice::STORED),
            Some(Generated::Counter) => plan.blocks(Method::Rebuild),
            None => {
                plan.reshapes_rows = true;
                let at_end =
                    !column.placed && (self.is_mysql_from(8, 0, 12) || self.is_mariadb_from(10, 3));
                if !at_end && !self.reshapes_instantly() {
                    plan.needs(Method::Rebuild);
                }
            }
        }
        if let Some(default) = &column.default {
            let varies = default.calls.iter().any(|call| {
                ["uuid", "uuid_short", "sys_guid", "rand", "sysdate"].contains(&call.as_str())
            });
            let needs_copy = if self.is_mariadb() {
                varies
            } else {
                default.parenthesized
            };
            if needs_copy {
                plan.copies(advice::EXPRESSION_DEFAULT);
            }
        }
        if column.check.as_ref().is_some_and(|check| check.validated)
            && self.is_mysql_from(8, 0, 16)
        {
            plan.copies(advice::ONLINE_TOOL);
        }
        let collation = self.collation_of(&column.encoding).or(self
            .catalog
            .table(table)
            .default_collation
            .clone());
        self.catalog.set_column(table, column, collation);
        column
            .index
            .iter()
            .for_each(|index| self.mysql_add_index(table, index, plan));
        match &column.references {
            Some(key) if self.is_mysql_from(9, 0, 0) || self.is_mariadb() => {
                self.mysql_add_foreign_key(table, key, plan)?
            }
            Some(_) => self.note(
                "this server ignores REFERENCES in a column's definition, and makes no foreign key",
            ),
            None => {}
        }
        Ok(())
    }

    /// Whether a column can be dropped, or added anywhere, instantly.
    pub(super) fn reshapes_instantly(&self) -> bool {
        self.is_mysql_from(8, 0, 29) || self.is_mariadb_from(10, 4)
    }

    fn mysql_drop_column(&mut self, table: &TableName, name: &String, plan: &mut Plan) {
        for index in self.catalog.indexes_on(table, name) {
            let sole = index.columns.len() == 1;
            plan.drops_primary_key |= sole && index.kind == IndexKind::Primary;
            plan.needs(match index.kind {
                IndexKind::Primary => Method::Rebuild,
                _ if sole => Method::Metadata,
                _ => Method::BuildIndex,
            });
        }
        if !self
            .catalog
            .table(table)
            .columns
            .get(name)
            .is_some_and(|column| column.is_virtual)
        {
            plan.reshapes_rows = true;
            if !self.reshapes_instantly() {
                plan.needs(Method::Rebuild);
            }
        }
        self.catalog.remove_column(table, name);
        self.catalog.table_mut(table).indexes.retain_mut(|index| {
            index.columns.retain(|column| column != name);
            !index.columns.is_empty()
        });
    }

    pub(super) fn mysql_rename_column(
        &mut self,
        table: &TableName,
        from: &str,
        to: &str,
        plan: &mut Plan,
    ) {
        let referenced = self
            .catalog
            .keys_to(table)
            .iter()
            .any(|key| key.parent_columns.iter().any(|column| column == from));
        if referenced || !self.is_mysql_from(8, 0, 28) {
            plan.needs(self.metadata_change());
        }
        self.catalog.rename_column(table, from, to);
    }

    fn mysql_add_index(&mut self, table: &TableName, index: &NewIndex, plan: &mut Plan) {
        let has_fulltext = self
            .catalog
            .table(table)
            .indexes
            .iter()
            .any(|index| index.kind == IndexKind::Fulltext);
        plan.adds_primary_key |= index.kind == IndexKind::Primary;
        match index.kind {
            IndexKind::Plain | IndexKind::Unique => plan.needs(Method::BuildIndex),
            IndexKind::Primary => plan.needs(Method::Rebuild),
            // The first one adds a hidden column.
            IndexKind::Fulltext if !has_fulltext => plan.blocks(Method::Rebuild),
            IndexKind::Fulltext | IndexKind::Spatial => plan.blocks(Method::BuildIndex),
        }
        self.catalog.add_index(table, index);
    }

    fn drop_index(&mut self, table: &TableName, name: &str, plan: &mut Plan) {
        plan.needs(Method::Metadata);
        plan.drops_primary_key |= name == "primary";
        self.catalog.remove_index(table, name);
    }

    fn mysql_add_foreign_key(
        &mut self,
        table: &TableName,
        key: &NewForeignKey,
        plan: &mut Plan,
    ) -> Predicted {
        let parent = self.parent_of(table, &key.parent)?;
        let indexed = self
            .catalog
            .table(table)
            .indexes
            .iter()
            .any(|index| index.columns.starts_with(&key.columns));
        if !indexed {
            let index = NewIndex {
                name: key.name.clone(),
                kind: IndexKind::Plain,
                columns: key.columns.clone(),
                computed: false,
            };
            self.mysql_add_index(table, &index, plan);
        }
        plan.needs(self.metadata_change());
        if self.foreign_key_checks() {
            let aurora = self.catalog.schema.server.is_aurora();
            plan.copies(if aurora {
                advice::AURORA_FOREIGN_KEY
            } else {
                advice::FOREIGN_KEY
            });
        }
        self.lock_related(table, &parent, Role::ForeignKeyParent);
        self.catalog.add_foreign_key(table, &parent, key);
        plan.new_parents.push(parent);
        Ok(())
    }

    fn drop_foreign_key(&mut self, table: &TableName, name: &str, plan: &mut Plan) {
        plan.needs(self.metadata_change());
        match self.catalog.foreign_key(table, name) {
            Some(key) => self.lock_related(table, &key.parent, Role::ForeignKeyParent),
            None => self.note(format!("{table} has no foreign key {name}")),
        }
        self.catalog.remove_constraint(table, name);
    }

    /// What the actions need of each other and of the table.
    fn combine(&mut self, table: &TableName, plan: &mut Plan, fulltext: bool, spatial: bool) {
        let found = self.catalog.table(table);
        let (compressed, other_engine) = (found.compressed, found.other_engine.is_some());
        let out_of_versions =
            found.row_versions >= if self.is_mysql_from(9, 1, 0) { 255 } else { 64 };
        if plan.drops_primary_key && !plan.adds_primary_key {
            plan.copies(advice::PRIMARY_KEY);
        }
        if plan.reshapes_rows {
            let beyond_instant = plan.method
                > if self.is_mariadb() {
                    Method::Metadata
                } else {
                    Method::Instant
                };
            let table_forbids = compressed || fulltext || out_of_versions;
            if beyond_instant
                && plan.method < Method::Rebuild
                && !table_forbids
                && self.reshapes_instantly()
            {
                plan.advice.push(advice::SPLIT);
            }
            if beyond_instant
                || table_forbids
                || plan.algorithm == Some(Algorithm::Inplace) && !self.is_mariadb()
            {
                plan.needs(Method::Rebuild);
            }
            if plan.adds_virtual_column && (self.is_mariadb() || plan.method == Method::Rebuild) {
                plan.copies(advice::SPLIT);
            }
        }
        if plan.method == Method::Rebuild && fulltext && !self.is_mariadb() {
            plan.copies(advice::ONLINE_TOOL);
        } else if plan.method == Method::Rebuild && (fulltext || spatial) {
            plan.blocks(Method::Rebuild);
        }
        if other_engine && (plan.reshapes_rows || plan.method > Method::Metadata) {
            plan.copies(advice::ONLINE_TOOL);
        }
        if self.catalog.schema.defaults.always_copies && plan.algorithm.is_none() {
            plan.copies(advice::PIN_INPLACE);
        }
    }

    /// `ALGORITHM` and `LOCK` can force a worse method, or make the server refuse one.
    fn obey_clauses(&mut self, plan: &mut Plan) {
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
            self.step.guesses.clear();
            self.note("the server will refuse it, doing no harm, if it needs more than its ALGORITHM and LOCK allow");
            plan.method = plan.certain_method;
        } else if plan.method == Method::Copy && copies_online && plan.lock.is_none() {
            self.guess("the copy stops writes; MariaDB 11.2 and later can copy most tables online, and LOCK=NONE insists on that");
        }
    }

    fn carry_out(&mut self, table: &TableName, plan: &Plan) {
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
        related.into_iter().for_each(|lock| self.take(lock));

        let refused = self.step.refusal.is_some();
        if let Some(kind) = work.filter(|_| !refused) {
            self.work(table, kind, "");
        }
        let versioned = self.is_mysql_from(8, 0, 29) && plan.reshapes_rows;
        let versions = &mut self.catalog.table_mut(table).row_versions;
        *versions = if plan.method >= Method::Rebuild {
            0
        } else {
            versions.saturating_add(versioned.into())
        };
        if !self.catalog.is_live(table) {
            return self.step.guesses.clear();
        }
        plan.advice.iter().for_each(|advice| self.advise(*advice));
        let unpinned = plan.algorithm.is_none() && plan.lock.is_none();
        if matches!(plan.lock, Some(LockClause::Shared | LockClause::Exclusive))
            && work.is_some()
            && plan.advice.is_empty()
        {
            self.advise(advice::NO_CLAUSE);
        } else if unpinned && plan.method == Method::Instant && plan.reshapes_rows {
            self.advise(advice::PIN_INSTANT);
        } else if unpinned
            && (!self.step.guesses.is_empty()
                || plan.method == Method::BuildIndex && !plan.stops_writes)
        {
            self.advise(advice::PIN_INPLACE);
        }
    }
}
