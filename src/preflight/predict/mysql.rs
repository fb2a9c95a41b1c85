//! The locks and the work of MySQL's statements, apart from `ALTER TABLE`.

use super::advice::mysql as advice;
use super::{Predicted, Problem, Replay};
use crate::preflight::command::{
    Action, Command, CreateTable, MysqlAction, Name, Routine, TableOperation,
};
use crate::preflight::forecast::{Role, Span};
use crate::quote::mysql_identifier;
use crate::sample::MetadataMode::{Exclusive, SharedNoReadWrite, SharedRead, SharedReadOnly};
use crate::sample::schema::{TableKind, TableName};
use crate::sample::{Flavor, LockMode, MetadataMode};

impl Replay<'_> {
    pub(super) fn mysql(&mut self, command: &Command) -> Predicted {
        match command {
            Command::CreateTable(create) => self.mysql_create(create)?,
            Command::AlterTable(alter) => {
                if let Some(table) = self.existing_or_skipped(&alter.table, alter.if_exists)? {
                    self.mysql_alter(&table, &alter.actions)?;
                }
            }
            Command::OnTable {
                table, operation, ..
            } => self.mysql_operation(&self.existing(table)?, *operation)?,
            Command::Drop {
                tables, if_exists, ..
            } => self.mysql_drop(tables, *if_exists)?,
            Command::CreateTrigger { table, trigger } => {
                let table = self.existing(table)?;
                self.mdl(&table, Exclusive, Role::Target);
                self.catalog
                    .table_mut(&table)
                    .triggers
                    .push(trigger.clone());
            }
            Command::CreateRoutine { name, body, .. } => {
                let routine = Routine {
                    schema: name.schema.clone().unwrap_or_default(),
                    has_arguments: false,
                    is_from_migration: true,
                    body: body.clone(),
                };
                self.catalog.add_routine(&name.name, routine);
            }
            Command::DropTrigger(trigger) => self.drop_trigger(trigger)?,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn is_mariadb(&self) -> bool {
        self.catalog.schema.server.flavor == Flavor::MariaDb
    }

    /// MySQL proper, or Aurora, from this version on.
    pub(super) fn is_mysql_from(&self, major: u32, minor: u32, patch: u32) -> bool {
        let version = self.catalog.schema.server.version;
        !self.is_mariadb()
            && (version.major, version.minor, version.patch.unwrap_or(0)) >= (major, minor, patch)
    }

    pub(super) fn is_mariadb_from(&self, major: u32, minor: u32) -> bool {
        self.is_mariadb() && self.catalog.schema.server.version.is_at_least(major, minor)
    }

    /// `REFERENCES` opens `information_schema` for a database and gives no access to rows.
    pub(super) fn settling_grant(&self, table: &TableName) -> String {
        format!(
            "GRANT REFERENCES ON {}.* TO {}",
            mysql_identifier(&table.schema),
            self.catalog.schema.reader
        )
    }

    pub(super) fn mdl(&mut self, table: &TableName, mode: MetadataMode, role: Role) {
        self.lock(table, LockMode::Metadata(mode), role);
    }

    /// Since 8.0, DDL that touches a foreign key locks its other table as it ends.
    pub(super) fn lock_related(&mut self, table: &TableName, related: &TableName, role: Role) {
        if self.is_mysql_from(8, 0, 3) && related != table {
            self.lock_for(related, LockMode::Metadata(Exclusive), role, Span::Briefly);
        }
    }

    pub(super) fn lock_parents(&mut self, table: &TableName) {
        self.catalog
            .keys_from(table)
            .iter()
            .for_each(|key| self.lock_related(table, &key.parent, Role::ForeignKeyParent));
    }

    pub(super) fn lock_children(&mut self, table: &TableName) {
        self.catalog
            .keys_to(table)
            .iter()
            .for_each(|key| self.lock_related(table, &key.child, Role::ForeignKeyChild));
    }

    /// With the checks off, a key may refer to a table that is yet to come, as it does in a dump.
    pub(super) fn parent_of(&self, child: &TableName, parent: &Name) -> Predicted<TableName> {
        let schema = Some(parent.schema.clone().unwrap_or(child.schema.clone()));
        let parent = Name {
            schema,
            name: parent.name.clone(),
        };
        if self.foreign_key_checks() {
            self.existing(&parent)
        } else {
            self.place(&parent)
        }
    }

    fn mysql_create(&mut self, create: &CreateTable) -> Predicted {
        let place = self.place(&create.name)?;
        if create.or_replace && create.kind != TableKind::View {
            self.mysql_drop(std::slice::from_ref(&create.name), true)?;
        } else if create.or_replace && self.find(&create.name).is_none() && self.is_hidden(&place) {
            self.guess(format!(
                "the view {place} exists; {} would settle it",
                self.settling_grant(&place)
            ));
            self.catalog.table_mut(&place).kind = TableKind::View;
        }
        let Some(table) = self.create(create)? else {
            return Ok(());
        };
        self.mysql_elements(&table, &create.elements)
    }

    fn is_hidden(&self, table: &TableName) -> bool {
        !self.catalog.schema.visible_schemas.contains(&table.schema)
    }

    fn mysql_operation(&mut self, table: &TableName, operation: TableOperation) -> Predicted {
        match operation {
            TableOperation::Lock(mode) => {
                for table in self.catalog.through_views(table) {
                    self.lock_for(&table, mode, Role::Target, Span::Transaction);
                }
                if mode == LockMode::Metadata(SharedNoReadWrite) && self.is_mysql_from(8, 0, 3) {
                    let parents = self
                        .catalog
                        .keys_from(table)
                        .into_iter()
                        .map(|key| (key.parent, Role::ForeignKeyParent));
                    let children = self
                        .catalog
                        .keys_to(table)
                        .into_iter()
                        .map(|key| (key.child, Role::ForeignKeyChild));
                    for (related, role) in parents.chain(children) {
                        self.lock_for(
                            &related,
                            LockMode::Metadata(SharedReadOnly),
                            role,
                            Span::Transaction,
                        );
                    }
                }
            }
            TableOperation::Truncate { .. } => self.mdl(table, Exclusive, Role::Target),
            TableOperation::Compact => {
                self.mysql_alter(table, &[Action::Mysql(MysqlAction::Rebuild)])?
            }
            _ => self.mdl(table, SharedRead, Role::Target),
        }
        Ok(())
    }

    fn mysql_drop(&mut self, names: &[Name], if_exists: bool) -> Predicted {
        let mut tables = Vec::new();
        for name in names {
            let table = if if_exists {
                self.find(name).map_or_else(|| self.place(name), Ok)?
            } else {
                self.existing(name)?
            };
            // The name is locked even if no table has it.
            self.mdl(&table, Exclusive, Role::Target);
            if self.find(name).is_none() && self.is_hidden(&table) {
                self.guess(format!(
                    "{table} does not exist, since InnoDB does not have it; {} would settle it",
                    self.settling_grant(&table)
                ));
            }
            tables.push(table);
        }
        for table in &tables {
            self.lock_parents(table);
            self.lock_children(table);
            let keys = [self.catalog.keys_from(table), self.catalog.keys_to(table)].concat();
            for key in keys.iter().filter(|key| key.child != key.parent) {
                if self.catalog.is_live(table) {
                    super::push_new(
                        &mut self.step.remaining_foreign_keys,
                        format!("{} ({} to {})", key.name, key.child, key.parent),
                    );
                    self.advise(advice::DROP_KEYS);
                }
                if self.foreign_key_checks() && !tables.contains(&key.child) {
                    self.refuse(format!("{} still refers to {table}", key.child));
                }
            }
        }
        tables.iter().for_each(|table| self.catalog.remove(table));
        Ok(())
    }

    fn drop_trigger(&mut self, trigger: &Name) -> Predicted {
        let place = self.place(trigger)?;
        let made = self.catalog.schema.tables.iter().find(|(name, table)| {
            let mut triggers = table.triggers.iter();
            name.schema == place.schema && triggers.any(|made| made.name == trigger.name)
        });
        if let Some(table) = made.map(|(name, _)| name.clone()) {
            self.mdl(&table, Exclusive, Role::Target);
            self.catalog.remove_trigger(&table, &trigger.name);
            return Ok(());
        }
        let on_server = self
            .catalog
            .schema
            .triggers
            .as_ref()
            .map(|triggers| triggers.get(&place).cloned());
        let in_file = super::commands(self.statements).find_map(|command| match command {
            Command::CreateTrigger {
                trigger: created,
                table,
            } if created.name == trigger.name => self.find(table),
            _ => None,
        });
        let grant = self
            .settling_grant(&place)
            .replacen("REFERENCES", "TRIGGER", 1);
        match (on_server, in_file) {
            (Some(Some(table)), _) | (Some(None), Some(table)) => {
                self.mdl(&table, Exclusive, Role::Target)
            }
            (Some(None), None) => self.note(format!("there is no trigger {place}")),
            (None, Some(table)) => {
                self.mdl(&table, Exclusive, Role::Target);
                self.guess(format!("the trigger is on {table}, where this file creates one of that name; {grant} would settle it"));
            }
            (None, None) => {
                return Err(Problem::Unknown(format!(
                    "cannot see which table the trigger {place} is on; that takes a login with {grant}"
                )));
            }
        }
        Ok(())
    }
}
