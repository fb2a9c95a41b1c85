//! From a file's text to commands.
//!
//! `sqlparser` reads the SQL; `statement`, `action`, `elements` and `data` reduce its syntax tree to commands. Its grammar
//! lacks some statements and clauses that decide a lock, such as `REINDEX` and `CONVERT TO`: `postgres*` and `mysql*` read
//! those through its `Parser`, and should shrink as it grows.

mod action;
mod block;
mod block_statement;
mod data;
mod elements;
mod lookups;
mod mysql;
mod mysql_alter;
mod names;
mod postgres;
mod postgres_alter;
mod postgres_objects;
mod prepared;
mod reader;
mod session;
mod split;
mod statement;
#[cfg(test)]
mod tests;
mod waiver;

use std::collections::BTreeMap;

use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};

use super::command::{Command, Routine, Statement};
use super::{Error, Rule};
use crate::sample::Engine;
use crate::sample::schema::{Definition, Function, Request};
use reader::{Context, Reader};

pub const MAX_FILE_BYTES: usize = 4 << 20;

/// Room for `sqlparser` to build and drop the deepest tree that the limits in `split` let through.
/// Only the pages that are touched take memory.
const PARSER_STACK_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Script {
    pub(super) statements: Vec<Statement>,
    pub(super) request: Request,
}

impl Script {
    pub fn parse(engine: Engine, file: &[u8]) -> Result<Self, Error> {
        if file.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(file);
        if text.contains('\0') {
            return Err(Error::NotText);
        }
        with_parser_stack(|| Self::parse_text(engine, &text)).unwrap_or(Err(Error::ParserFailed))
    }

    fn parse_text(engine: Engine, text: &str) -> Result<Self, Error> {
        let mut context = Context::default();
        let mut statements = Vec::new();
        for piece in split::statements(engine, text)? {
            let line = piece.line;
            let mut reader = Reader::new(engine, piece.tokens, &mut context);
            let commands = reader.statement().unwrap_or_else(|cause| {
                let problem = super::not_understood(&piece.text, reader::describe(cause));
                vec![Command::Unknown(problem)]
            });
            let own_lock_timeout = reader.own_lock_timeout;
            if let Some(problem) = commands.iter().find_map(Command::unknown).cloned() {
                if !piece.waived.contains(&Rule::NoVerdict) {
                    return Err(Error::Line { line, problem });
                }
                context.texts.clear();
            }
            statements.push(Statement {
                line,
                text: piece.text,
                commands,
                own_lock_timeout,
                waived: piece.waived,
            });
        }
        Ok(Self {
            statements,
            request: context.request,
        })
    }
}

/// PostgreSQL's functions as commands, and what those name.
pub(super) fn server_routines(
    functions: &BTreeMap<String, Function>,
) -> Option<(BTreeMap<String, Vec<Routine>>, Request)> {
    with_parser_stack(|| {
        let mut context = Context::default();
        let mut reader = Reader::new(Engine::Postgres, Vec::new(), &mut context);
        let mut routine = |definition: &Definition| Routine {
            schema: definition.schema.clone(),
            has_arguments: definition.has_arguments,
            is_from_migration: false,
            body: (definition.source.as_ref()).map(|source| reader.postgres_body(source)),
        };
        let routines = functions.iter().map(|(name, function)| {
            let definitions = function.definitions.iter();
            (name.clone(), definitions.map(&mut routine).collect())
        });
        (routines.collect(), context.request)
    })
}

/// `None` if the parser panics.
fn with_parser_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        builder.spawn_scoped(scope, parse).ok()?.join().ok()
    })
}

pub(super) fn dialect(engine: Engine) -> &'static dyn Dialect {
    match engine {
        Engine::Postgres => &PostgreSqlDialect {},
        _ => &MySqlDialect {},
    }
}
