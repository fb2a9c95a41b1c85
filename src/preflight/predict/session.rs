//! The migration's own session: its settings, its transaction, and the locks that pile up in it.

use std::time::Duration;

use super::{Predicted, Problem, Replay, advice, commands};
use crate::preflight::Tool;
use crate::preflight::command::{Command, LockTimeout, SessionCommand, Setting, Statement};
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
    pub held: Vec<(u64, Lock)>,
    /// The functions of the triggers that may fire at `COMMIT`.
    pub deferred: Vec<String>,
}

impl Session {
    pub fn saved_settings(&self) -> [Settings; 2] {
        [self.settings.clone(), self.lasting_settings.clone()]
    }

    /// That of a block which runs outside any other.
    pub fn end_own_transaction(&mut self) {
        self.in_transaction = false;
        self.settings = self.lasting_settings.clone();
    }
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
    fn lock_timeout(&self, default: Option<Duration>) -> Option<Duration> {
        match self.lock_timeout {
            Some(LockTimeout::After(timeout)) => Some(timeout),
            Some(LockTimeout::Unbounded) => None,
            None => default,
        }
    }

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

impl<'a> Replay<'a> {
    /// A tool may run each file over a connection of its own, so no setting is trusted to carry over.
    pub(super) fn open_session(&mut self, statements: &'a [Statement], tool: Tool) {
        let rolls_back = commands(statements).any(|command| {
            matches!(
                command,
                Command::Session(SessionCommand::Rollback | SessionCommand::RollbackTo(_))
            )
        });
        self.statements = statements;
        self.session = Session::default();
        self.checkpoints = rolls_back.then(Vec::new);
        let timeout = tool.lock_timeout.map(|timeout| match self.engine {
            Engine::Postgres if timeout.is_zero() => LockTimeout::Unbounded,
            _ => LockTimeout::After(timeout),
        });
        self.session.settings.lock_timeout = timeout;
        self.session.lasting_settings.lock_timeout = timeout;
        if tool.begins_transaction {
            self.begin();
        }
    }

    /// After a branch that may not have run.
    pub(super) fn keep_worse_settings(&mut self, before: [Settings; 2]) -> Predicted {
        let default = self.catalog.schema.defaults.lock_timeout;
        let session = &mut self.session;
        let after = [&mut session.settings, &mut session.lasting_settings];
        for (after, before) in after.into_iter().zip(before) {
            let wait =
                |settings: &Settings| settings.lock_timeout(default).unwrap_or(Duration::MAX);
            if wait(&before) > wait(after) {
                after.lock_timeout = before.lock_timeout;
            }
            if before.foreign_key_checks != after.foreign_key_checks {
                after.foreign_key_checks = Some(true);
            }
            if before.strict_mode != after.strict_mode {
                after.strict_mode = Some(false);
            }
            after.utc_time_zone &= before.utc_time_zone;
            if before.search_path != after.search_path {
                let problem =
                    "it may or may not change the search path; set that outside the branch";
                return Err(Problem::Unknown(problem.into()));
            }
        }
        Ok(())
    }

    pub(super) fn lock_timeout(&self) -> Option<Duration> {
        let default = self.catalog.schema.defaults.lock_timeout;
        self.session.settings.lock_timeout(default)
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
            // In a block, which may not get here, the locks are taken to stay and `SET LOCAL` to end.
            _ if self.nesting.blocks > 0 => {
                self.session.settings = self.session.lasting_settings.clone()
            }
            SessionCommand::Commit => self.end_transaction(),
            SessionCommand::Savepoint(name) => self.checkpoint(Some(name.clone())),
            SessionCommand::RollbackTo(name) => {
                if !self.restore(Some(name)) {
                    return Err(Problem::Missing(format!("there is no savepoint {name}")));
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
            let mut targets = commands(self.statements).filter_map(|command| match command {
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
