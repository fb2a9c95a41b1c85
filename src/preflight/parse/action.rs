//! The actions of `ALTER TABLE` that `sqlparser` reads.

use sqlparser::ast::{
    AlterColumnOperation as OnColumn, AlterTableAlgorithm, AlterTableLock,
    AlterTableOperation as Operation, DataType, DropBehavior, Expr, Ident, ObjectName,
    RenameTableNameKind,
};

use super::names::bare;
use super::reader::{Parsed, Reader, refuse};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{Action, Algorithm, LockClause, MysqlAction, Name, PostgresAction};
use crate::sample::Engine;
use crate::sample::PostgresMode::{AccessExclusive, ShareUpdateExclusive};

/// PostgreSQL's storage parameters that need more than `SHARE UPDATE EXCLUSIVE`.
const EXCLUSIVE_PARAMETERS: [&str; 4] = [
    "user_catalog_table",
    "security_barrier",
    "security_invoker",
    "check_option",
];

impl Reader<'_> {
    pub fn standard_action(&mut self) -> Parsed<Action> {
        let start = self.parser.index();
        match self.parser.parse_alter_table_operation() {
            Ok(operation) => self.lower_action(&operation),
            // Its own message would list the actions of other dialects.
            Err(_) if self.parser.index() == start => {
                self.expected("an action that preflight knows")
            }
            Err(error) => Err(error),
        }
    }

    /// `sqlparser` lets each dialect use many of the others' actions.
    pub fn lower_action(&mut self, operation: &Operation) -> Parsed<Action> {
        let cascades = |behavior: &Option<DropBehavior>| *behavior == Some(DropBehavior::Cascade);
        Ok(match operation {
            Operation::DropColumn {
                column_names,
                drop_behavior,
                ..
            } if column_names.len() == 1 => Action::DropColumn {
                name: self.member_name(&column_names[0]),
                cascade: self.cascades(cascades(drop_behavior)),
            },
            Operation::DropConstraint {
                name,
                drop_behavior,
                ..
            } => Action::DropConstraint {
                name: self.member_name(name),
                cascade: self.cascades(cascades(drop_behavior)),
            },
            Operation::RenameColumn {
                old_column_name,
                new_column_name,
            } => Action::RenameColumn {
                from: self.member_name(old_column_name),
                to: self.member_name(new_column_name),
            },
            Operation::RenameConstraint { old_name, new_name } => Action::RenameConstraint {
                from: self.member_name(old_name),
                to: self.member_name(new_name),
            },
            Operation::RenameTable {
                table_name: RenameTableNameKind::To(name) | RenameTableNameKind::As(name),
            } => self.rename_to(name)?,
            Operation::AlterColumn {
                op: OnColumn::SetDefault { .. } | OnColumn::DropDefault,
                ..
            } => Action::SetDefault,
            _ if self.engine == Engine::Postgres => {
                Action::Postgres(self.postgres_operation(operation)?)
            }
            _ => Action::Mysql(self.mysql_operation(operation)?),
        })
    }

    pub fn rename_to(&mut self, name: &ObjectName) -> Parsed<Action> {
        let Name { schema, name } = self.lower_name(name)?;
        Ok(Action::RenameTable {
            schema,
            name: Some(name),
        })
    }

    fn postgres_operation(&mut self, operation: &Operation) -> Parsed<PostgresAction> {
        let catalog = |mode, recurses| PostgresAction::Catalog { mode, recurses };
        Ok(match operation {
            Operation::AlterColumn { column_name, op } => {
                let column = self.member_name(column_name);
                match op {
                    OnColumn::SetNotNull => PostgresAction::SetNotNull(column),
                    OnColumn::DropNotNull => PostgresAction::DropNotNull(column),
                    OnColumn::SetDataType {
                        data_type, using, ..
                    } => self.set_type(column, data_type, using.as_ref()),
                    _ => return unknown(operation),
                }
            }
            Operation::ValidateConstraint { name } => {
                PostgresAction::Validate(self.member_name(name))
            }
            Operation::AttachPartitionOf { partition, .. } => {
                PostgresAction::Attach(self.lower_name(partition)?)
            }
            Operation::DetachPartitionOf { partition, mode } => PostgresAction::Detach {
                partition: self.lower_name(partition)?,
                concurrently: mode.is_some(),
            },
            Operation::Inherit { parent } => PostgresAction::Inherit(self.lower_name(parent)?),
            Operation::SetLogged => PostgresAction::SetLogged(true),
            Operation::SetUnlogged => PostgresAction::SetLogged(false),
            Operation::SetOptionsParens { .. } | Operation::ResetOptions { .. } => {
                let text = operation.to_string().to_lowercase();
                if EXCLUSIVE_PARAMETERS.iter().any(|name| text.contains(name)) {
                    catalog(AccessExclusive, false)
                } else {
                    catalog(ShareUpdateExclusive, false)
                }
            }
            Operation::EnableTrigger { name }
            | Operation::EnableAlwaysTrigger { name }
            | Operation::EnableReplicaTrigger { name }
            | Operation::DisableTrigger { name } => PostgresAction::EnableTrigger {
                name: Some(self.member_name(name)).filter(|name| name != "all" && name != "user"),
                enabled: !matches!(operation, Operation::DisableTrigger { .. }),
            },
            Operation::EnableRule { .. }
            | Operation::EnableAlwaysRule { .. }
            | Operation::EnableReplicaRule { .. }
            | Operation::DisableRule { .. }
            | Operation::EnableRowLevelSecurity
            | Operation::DisableRowLevelSecurity
            | Operation::ForceRowLevelSecurity
            | Operation::NoForceRowLevelSecurity
            | Operation::NoInherit { .. }
            | Operation::OwnerTo { .. }
            | Operation::ReplicaIdentity { .. } => catalog(AccessExclusive, false),
            _ => return unknown(operation),
        })
    }

    fn set_type(&self, column: String, to: &DataType, using: Option<&Expr>) -> PostgresAction {
        let spelled =
            |data_type: &DataType| ColumnType::from_text(self.engine, &data_type.to_string());
        let is_column = |expr: &Expr| matches!(bare(expr), Expr::Identifier(name) if self.member_name(name) == column);
        let computed = using.is_some_and(|using| match bare(using) {
            // Django and Prisma spell out the very cast that the server would apply unasked.
            Expr::Cast {
                expr, data_type, ..
            } => !is_column(expr) || spelled(data_type) != spelled(to),
            other => !is_column(other),
        });
        PostgresAction::SetType {
            to: spelled(to).unwrap_or_default(),
            column,
            collation: None,
            computed,
        }
    }

    fn mysql_operation(&self, operation: &Operation) -> Parsed<MysqlAction> {
        let named = |name: &Ident| self.member_name(name);
        Ok(match operation {
            Operation::DropPrimaryKey { .. } => MysqlAction::DropIndex("primary".into()),
            Operation::DropIndex { name } => MysqlAction::DropIndex(named(name)),
            Operation::DropForeignKey { name, .. } => MysqlAction::DropForeignKey(named(name)),
            Operation::Algorithm { algorithm, .. } => MysqlAction::Algorithm(match algorithm {
                AlterTableAlgorithm::Default => Algorithm::Default,
                AlterTableAlgorithm::Instant => Algorithm::Instant,
                AlterTableAlgorithm::Inplace => Algorithm::Inplace,
                AlterTableAlgorithm::Copy => Algorithm::Copy,
            }),
            Operation::Lock { lock, .. } => MysqlAction::Lock(match lock {
                AlterTableLock::Default => LockClause::Default,
                AlterTableLock::None => LockClause::None,
                AlterTableLock::Shared => LockClause::Shared,
                AlterTableLock::Exclusive => LockClause::Exclusive,
            }),
            _ => return unknown(operation),
        })
    }
}

fn unknown<T>(operation: &Operation) -> Parsed<T> {
    let action = crate::human::shortened(&operation.to_string(), 60);
    refuse(format!("preflight knows no `{action}` on this server"))
}
