//! The migration's own session: its settings, its transaction, and the locks that pile up in it.

use std::time::Duration;

use super::{Predicted, Replay, advice};
use crate::preflight::command::{Command, LockTimeout, SessionCommand, Setting};
use crate::preflight::forecast::{Lock, Span};
use crate::sample::Engine;

#[derive(Clone, Default)]
pub struct Session {
    pub in_transaction: bool,
    /// What the file has set, as it stands now.
    pub settings: Settings,
    /// The same without `SET LOCAL`.
    lasting_settings: Settings,
    /// Locks that stop writes, with the lines that took them.
    held: Vec<(u64, Lock)>,
}

#[derive(Clone, Default)]
pub struct Settings {
    lock_timeout: Option<LockTimeout>,
    search_path: Option<Vec<String>>,
    foreign_key_checks: Option<bool>,
    strict_mode: Option<bool>,
    pub utc_time_zone: bool,
}

impl Settings {
    fn apply(&mut self, setting: &Setting) {
        match setting.clone() {
            Setting::LockTimeout(value) => self.lock_timeout = value,
            Setting::SearchPath(value) => self.search_path = value,
            Setting::ForeignKeyChecks(value) => self.foreign_key_checks = value,
            Setting::StrictMode(value) => self.strict_mode = value,
            Setting::UtcTimeZone(value) => self.utc_time_zone = value,
        }
    }
}

impl SessionCommand {
    pub(super) fn is_search_path(command: &Command) -> bool {
        matches!(
            command,
            Command::Session(Self::Set {
                setting: Setting::SearchPath(_),
                ..
            })
        )
    }
}

impl Replay<'_> {
    pub(super) fn lock_timeout(&self) -> Option<Duration> {
        match self.session.settings.lock_timeout {
            Some(LockTimeout::After(timeout)) => Some(timeout),
            Some(LockTimeout::Unbounded) => None,
            None => self.catalog.schema.defaults.lock_timeout,
        }
    }

    pub(super) fn search_path(&self) -> &[String] {
        self.session
            .settings
            .search_path
            .as_ref()
            .unwrap_or(&self.catalog.schema.defaults.search_path)
    }

    pub(super) fn foreign_key_checks(&self) -> bool {
        self.session
            .settings
            .foreign_key_checks
            .unwrap_or(self.catalog.schema.defaults.foreign_key_checks)
    }

    pub(super) fn strict_mode(&self) -> bool {
        self.session
            .settings
            .strict_mode
            .unwrap_or(self.catalog.schema.defaults.strict_mode)
    }

    pub(super) fn session_command(&mut self, command: &SessionCommand) -> Predicted {
        match command {
            SessionCommand::Set { local: true, .. } if !self.session.in_transaction => {
                self.note(advice::LOCAL_OUTSIDE_TRANSACTION)
            }
            SessionCommand::Set { setting, local } => {
                self.session.settings.apply(setting);
                if !local {
                    self.session.lasting_settings.apply(setting);
                }
            }
            SessionCommand::ResetAll => {
                (self.session.settings, self.session.lasting_settings) = Default::default()
            }
            SessionCommand::UnlockTables => self.session.held.clear(),
            SessionCommand::Begin => self.begin(),
            // MySQL's DDL commits by itself, and its settings are no part of a transaction.
            _ if self.engine != Engine::Postgres => {}
            SessionCommand::Commit => self.end_transaction(),
            SessionCommand::Savepoint(name) => self.checkpoint(Some(name.clone())),
            SessionCommand::RollbackTo(name) => {
                if !self.restore(Some(name)) {
                    return Err(format!("there is no savepoint {name}"));
                }
            }
            SessionCommand::Rollback => {
                self.restore(None);
                self.end_transaction();
            }
        }
        Ok(())
    }

    pub(super) fn begin(&mut self) {
        if self.engine != Engine::Postgres {
            self.session.held.clear();
        } else if !std::mem::replace(&mut self.session.in_transaction, true) {
            self.checkpoint(None);
        }
    }

    fn end_transaction(&mut self) {
        let settings = std::mem::take(&mut self.session.lasting_settings);
        self.session = Session {
            settings: settings.clone(),
            lasting_settings: settings,
            ..Session::default()
        };
        self.checkpoints.iter_mut().for_each(Vec::clear);
    }

    fn checkpoint(&mut self, savepoint: Option<String>) {
        if let Some(checkpoints) = &mut self.checkpoints {
            // A file can make any number of savepoints; only those that it returns to are worth a copy.
            let commands = self
                .statements
                .iter()
                .flat_map(|statement| &statement.commands);
            let mut targets = commands.filter_map(|command| match command {
                Command::Session(SessionCommand::RollbackTo(name)) => Some(name),
                _ => None,
            });
            if savepoint
                .as_ref()
                .is_none_or(|savepoint| targets.any(|name| name == savepoint))
            {
                checkpoints.push((savepoint, self.catalog.clone(), self.session.clone()));
            }
        }
    }

    fn restore(&mut self, savepoint: Option<&String>) -> bool {
        let found = self
            .checkpoints
            .iter()
            .flatten()
            .rfind(|(name, ..)| name.as_ref() == savepoint)
            .cloned();
        found
            .map(|(_, catalog, session)| (self.catalog, self.session) = (catalog, session))
            .is_some()
    }

    /// Tells the step what is held already, and remembers what it goes on holding.
    pub(super) fn carry_locks(&mut self) {
        let held = &mut self.session.held;
        if !self.step.work.is_empty() && !held.is_empty() {
            self.step.earlier_locks.clone_from(held);
            self.step.advice.push(
                if self.session.in_transaction {
                    advice::COMMIT_FIRST
                } else {
                    advice::UNLOCK_FIRST
                }
                .into(),
            );
        }
        for lock in &mut self.step.locks {
            if self.session.in_transaction {
                lock.span = Span::Transaction;
            }
            let covers = |earlier: &Lock| {
                earlier.origin == lock.origin
                    && (earlier.mode == lock.mode || earlier.mode.is_exclusive())
            };
            lock.already_held = held.iter().any(|(_, earlier)| covers(earlier));
            if lock.span == Span::Transaction && lock.stops_live_writes() && !lock.already_held {
                held.push((self.step.line, lock.clone()));
            }
        }
    }
}
