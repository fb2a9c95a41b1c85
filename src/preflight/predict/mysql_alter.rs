//! What each action of MySQL's `ALTER TABLE` needs by itself, and does to the table.

use super::advice::mysql as advice;
use super::mysql_plan::{Method, Plan};
use super::mysql_rules::Fact;
use super::{Predicted, Replay};
use crate::preflight::command::{
    Action, Algorithm, Generated, LockClause, MysqlAction, NewColumn, NewForeignKey, NewIndex,
};
use crate::preflight::forecast::Role;

use crate::sample::schema::{Column, IndexKind, TableName};

/// Functions in a `DEFAULT` for which MariaDB copies the table, and those for which it does not.
const VARYING: &str = "uuid uuid_short sys_guid rand random_bytes sysdate nextval";
const CONSTANT: &str = "now curdate curtime current_date utc_timestamp utc_date unix_timestamp user current_user concat json_object json_array";

impl Replay<'_> {
    /// The contents of `CREATE TABLE`.
    pub(super) fn mysql_elements(&mut self, table: &TableName, elements: &[Action]) -> Predicted {
        let plan = self.mysql_actions(table, elements)?;
        plan.order.write_to(self.catalog.table_mut(table));
        Ok(())
    }

    pub(super) fn mysql_alter(&mut self, table: &TableName, actions: &[Action]) -> Predicted {
        let before = self.catalog.table(table).clone();
        let mut plan = self.mysql_actions(table, actions)?;
        // The storage engine has no part in a rename.
        let only_renames = matches!(actions, [Action::RenameTable { .. }]);
        if !only_renames {
            self.combine(table, &before, &mut plan);
        }
        self.obey_clauses(&mut plan);
        self.carry_out(table, &plan);
        let keeps_definition = matches!(actions, [Action::Mysql(MysqlAction::ChangePartitions)]);
        let vetted = if only_renames || keeps_definition && before.unknown_features.is_empty() {
            Ok(())
        } else {
            self.vet(table, &before, &plan)
        };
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
        vetted
    }

    fn mysql_actions(&mut self, table: &TableName, actions: &[Action]) -> Predicted<Plan> {
        let mut plan = Plan::new(self.catalog.table(table));
        let mut actions = Vec::from_iter(actions);
        actions.sort_by_key(|action| pass_of(action));
        for action in &actions {
            self.mysql_action(table, action, &mut plan)?;
        }
        self.redo_indexes(table, actions.into_iter().all(keeps_longer_keys), &mut plan);
        Ok(plan)
    }

    fn mysql_action(&mut self, table: &TableName, action: &Action, plan: &mut Plan) -> Predicted {
        match action {
            Action::AddColumn {
                column,
                if_not_exists,
            } if (*if_not_exists || self.nesting.branches > 0)
                && self.catalog.table(table).columns.contains_key(&column.name) =>
            {
                self.note(format!("the column {} exists already", column.name));
            }
            Action::AddColumn { column, .. } => self.mysql_add_column(table, column, plan)?,
            Action::DropColumn { name, .. } => self.mysql_drop_column(table, name, plan),
            Action::RenameColumn { from, to } => {
                plan.order.change(from, to, None);
                self.mysql_rename_column(table, from, to, plan)
            }
            Action::SetDefault => plan.note(Fact::RedefinesColumn),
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
                self.in_place(Fact::RenamesIndex, plan);
                let was = plan.kept_indexes.remove(from);
                plan.kept_indexes.extend(was.map(|was| (to.clone(), was)));
                self.catalog.rename_constraint(table, from, to);
            }
            Action::Mysql(action) => self.mysql_own_action(table, action, plan)?,
            Action::AddCheck(_) if !self.is_mariadb() && !self.is_mysql_from(8, 0, 16) => {}
            Action::AddCheck(_) | Action::DropConstraint { .. } | Action::RenameTable { .. } => {
                plan.note(Fact::ChangesDefinition)
            }
            Action::Postgres(_) => {}
        }
        Ok(())
    }

    /// A change that touches no row.
    pub(super) fn in_place(&self, change: Fact, plan: &mut Plan) {
        plan.note(change);
        plan.needs(self.metadata_change());
    }

    fn mysql_own_action(
        &mut self,
        table: &TableName,
        action: &MysqlAction,
        plan: &mut Plan,
    ) -> Predicted {
        match action {
            MysqlAction::Modify { from, column } => {
                self.modify_column(table, from, column, plan)?;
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
                self.in_place(Fact::SetsOption, plan);
                self.catalog.table_mut(table).default_collation =
                    self.collation_of(table, encoding);
            }
            MysqlAction::Keys if self.catalog.table(table).other_engine.is_some() => {
                plan.blocks(Method::BuildIndex, advice::ONLINE_TOOL)
            }
            MysqlAction::Metadata => self.in_place(Fact::RenamesIndex, plan),
            MysqlAction::Keys => self.in_place(Fact::ChangesDefinition, plan),
            MysqlAction::Option => self.in_place(Fact::SetsOption, plan),
            MysqlAction::ChangePartitions => plan.needs(Method::Metadata),
            MysqlAction::MovePartitionRows => plan.blocks(Method::Rebuild, advice::ONLINE_TOOL),
            MysqlAction::Rebuild => plan.needs(Method::Rebuild),
            MysqlAction::RowFormat(format) => {
                plan.needs(Method::Rebuild);
                self.catalog.table_mut(table).row_format = *format;
            }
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
        if !column.data_type.is_known_to_mysql() {
            plan.unknown.push(format!(
                "adding `{} {}`",
                column.name, column.data_type.name
            ));
        }
        match column.generated {
            Some(Generated::Stored) => plan.copies(advice::STORED),
            Some(Generated::Counter) => plan.blocks(Method::Rebuild, advice::ONLINE_TOOL),
            Some(Generated::Virtual) | None => {}
        }
        let is_virtual = column.generated == Some(Generated::Virtual);
        plan.order
            .add(&column.name, is_virtual, column.place.as_ref());
        if let Some(default) = &column.default {
            let is_in = |list: &str, call: &String| list.split(' ').any(|known| known == call);
            let varies = default.calls.iter().any(|call| is_in(VARYING, call));
            let unknown = default
                .calls
                .iter()
                .filter(|call| self.is_mariadb() && !is_in(CONSTANT, call));
            plan.unknown
                .extend(unknown.map(|call| format!("a default that calls {call}()")));
            let needs_copy = if self.is_mariadb() {
                varies || default.reads_columns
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
        let collation = self.collation_for(table, column);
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

    fn mysql_drop_column(&mut self, table: &TableName, name: &String, plan: &mut Plan) {
        let indexes = self.catalog.indexes_on(table, name).into_iter().cloned();
        for mut index in Vec::from_iter(indexes) {
            self.drop_index(table, &index.name, plan);
            index.columns.retain(|column| column != name);
            if !index.columns.is_empty() {
                self.build_index(table, &index, plan);
                self.catalog.table_mut(table).indexes.push(index);
            }
        }
        plan.order.remove(name);
        self.catalog.remove_column(table, name);
    }

    pub(super) fn mysql_rename_column(
        &mut self,
        table: &TableName,
        from: &str,
        to: &str,
        plan: &mut Plan,
    ) {
        // The server makes all of a statement's changes at once, and here they follow each other.
        if from != to && self.catalog.table(table).columns.contains_key(to) {
            plan.unknown
                .push(format!("giving the name {to} to another column"));
        }
        let keys = self.catalog.keys_to(table);
        let referenced =
            (keys.iter()).any(|key| key.parent_columns.iter().any(|column| column == from));
        if referenced || !self.is_mysql_from(8, 0, 28) {
            plan.needs(self.metadata_change());
        }
        if (self.catalog.table(table).columns.get(from)).is_some_and(Column::is_virtual) {
            plan.note(Fact::RenamesVirtual);
            plan.redefined.push(to.to_owned());
        }
        for name in plan.recollated.iter_mut().chain(&mut plan.lengthened) {
            if name == from {
                to.clone_into(name);
            }
        }
        plan.note(Fact::RenamesColumn);
        self.catalog.rename_column(table, from, to);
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
                prefixes: Vec::new(),
                hashed: false,
            };
            self.mysql_add_index(table, &index, plan);
        }
        self.in_place(Fact::ChangesForeignKey, plan);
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
        self.in_place(Fact::ChangesForeignKey, plan);
        match self.catalog.foreign_key(table, name) {
            Some(key) => self.lock_related(table, &key.parent, Role::ForeignKeyParent),
            None => self.note(format!("{table} has no foreign key {name}")),
        }
        self.catalog.remove_constraint(table, name);
    }
}

/// Whatever their order in the statement, the table's default collation holds for its columns, and drops come first.
fn pass_of(action: &Action) -> u8 {
    match action {
        Action::Mysql(MysqlAction::DefaultEncoding(_)) => 0,
        Action::DropConstraint { .. }
        | Action::Mysql(MysqlAction::DropIndex(_) | MysqlAction::DropForeignKey(_)) => 1,
        Action::DropColumn { .. } => 2,
        Action::AddIndex(_) => 4,
        Action::AddForeignKey(_) | Action::Mysql(MysqlAction::Convert(_)) => 5,
        _ => 3,
    }
}

/// MySQL keeps the indexes of a column that gets longer only if the statement does nothing but redefine columns.
fn keeps_longer_keys(action: &Action) -> bool {
    match action {
        Action::Mysql(MysqlAction::Modify { column, .. }) => column.place.is_none(),
        Action::Mysql(MysqlAction::Algorithm(_) | MysqlAction::Lock(_)) => true,
        _ => false,
    }
}
