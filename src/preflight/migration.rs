//! The files of one deploy, and the functions on the server that they may set off.

use std::collections::BTreeMap;
use std::time::Duration;

use super::command::Routine;
use super::{Error, Script, parse};
use crate::sample::Engine;
use crate::sample::schema::{Request, Schema};

/// Why one of the files has no verdict.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct FileError {
    pub file: String,
    pub cause: Error,
}

/// What the tool that runs the files does before each.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub begins_transaction: bool,
    pub lock_timeout: Option<Duration>,
}

#[derive(Debug)]
pub struct Migration {
    pub(super) engine: Engine,
    /// In the order in which they run, each with its name.
    pub(super) files: Vec<(String, Script)>,
    pub(super) server_routines: BTreeMap<String, Vec<Routine>>,
    request: Request,
}

impl Migration {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            files: Vec::new(),
            server_routines: BTreeMap::new(),
            request: Request::default(),
        }
    }

    pub fn add(&mut self, file: String, contents: &[u8]) -> Result<(), FileError> {
        match Script::parse(self.engine, contents) {
            Ok(mut script) => {
                self.ask_for(std::mem::take(&mut script.request));
                self.files.push((file, script));
                Ok(())
            }
            Err(cause) => Err(FileError { file, cause }),
        }
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Takes in the server's triggers and functions. True if they name more than `schema` was read for.
    pub fn learn(&mut self, schema: &Schema) -> bool {
        let before = self.request.clone();
        let triggers = schema.tables.values().flat_map(|table| &table.triggers);
        let functions = triggers.map(|trigger| trigger.function.clone());
        if self.request.triggers {
            self.request.names.extend(functions);
        }
        let (routines, request) = parse::server_routines(&schema.functions).unwrap_or_default();
        self.server_routines = routines;
        self.ask_for(request);
        self.request != before
    }

    fn ask_for(&mut self, request: Request) {
        self.request.names.extend(request.names);
        self.request.dependencies |= request.dependencies;
        self.request.triggers |= request.triggers;
    }
}
