//! Procedural code: `DO` blocks, and the bodies of functions and procedures. Every statement in it is taken to run.
//!
//! The code is cut at its semicolons. Each piece has any number of openings, such as `IF ... THEN`, and then a statement.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::reader::{Parsed, Reader, describe, refuse};
use super::split::{self, MAX_NESTING, Piece};
use crate::preflight::command::{Block, BlockKind, Command};
use crate::preflight::not_understood;
use crate::sample::Engine;

/// Openings that change nothing here: labels, and PL/pgSQL's `#variable_conflict`.
const IDLE_OPENINGS: [&str; 3] = ["<< _ >>", "_ :", "_ VARIABLE_CONFLICT _"];

/// The blocks that are open, the innermost last.
struct Open {
    blocks: Vec<(BlockKind, Vec<Command>)>,
    /// Between PL/pgSQL's `DECLARE` and `BEGIN`.
    is_declaring: bool,
}

impl Open {
    fn add(&mut self, commands: impl IntoIterator<Item = Command>) {
        if let Some((_, innermost)) = self.blocks.last_mut() {
            innermost.extend(commands);
        }
    }
}

impl Reader<'_> {
    /// After `DO`.
    pub fn do_block(&mut self) -> Parsed<Vec<Command>> {
        self.plpgsql_clause()?;
        let value = self.parser.parse_value().ok();
        let Some(source) = value.and_then(|value| self.string(&value.value)) else {
            return self.expected("a block in quotes");
        };
        self.plpgsql_clause()?;
        let pieces = split::statements(self.engine, &source)
            .or_else(|error| refuse(format!("in its block, {error}")))?;
        if pieces.iter().any(|piece| !piece.waived.is_empty()) {
            return refuse("a waiver is for a whole statement; put it above the DO");
        }
        Ok(vec![Command::Block(Block {
            kind: BlockKind::Plain,
            commands: self.body(pieces),
        })])
    }

    fn plpgsql_clause(&mut self) -> Parsed<()> {
        if self.eat("LANGUAGE") && !self.identifier()?.eq_ignore_ascii_case("plpgsql") {
            return refuse("preflight follows only a PL/pgSQL block");
        }
        Ok(())
    }

    pub fn postgres_body(&mut self, source: &str) -> Arc<[Command]> {
        match split::statements(self.engine, source) {
            Ok(pieces) => self.body(pieces),
            Err(error) => Arc::new([Command::Unknown(error.to_string())]),
        }
    }

    /// The rest of the statement, where a routine's code stands without quotes.
    pub fn unquoted_body(&mut self) -> Arc<[Command]> {
        let tokens = self.take_rest();
        let pieces = tokens.split(|token| token.token == Token::SemiColon);
        let space = TokenWithSpan::wrap(Token::Whitespace(Whitespace::Space));
        let pieces = pieces.filter_map(|tokens| {
            let spaced = tokens
                .iter()
                .flat_map(|token| [token.clone(), space.clone()]);
            split::piece(spaced.collect()).ok()?
        });
        self.body(pieces.collect())
    }

    /// It has variables of its own, or runs when they hold other texts.
    fn body(&mut self, pieces: Vec<Piece>) -> Arc<[Command]> {
        let texts = std::mem::take(&mut self.context.texts);
        let prepared = std::mem::take(&mut self.context.prepared);
        let body = self.block(pieces);
        (self.context.texts, self.context.prepared) = (texts, prepared);
        body
    }

    /// A piece that is not understood becomes [`Command::Unknown`], which counts only if the code is run.
    pub fn block(&mut self, pieces: Vec<Piece>) -> Arc<[Command]> {
        let context = &*self.context;
        let outer = (context.depth, context.loops, context.variables.clone());
        let mut open = Open {
            blocks: Vec::new(),
            is_declaring: false,
        };
        if self.enter(&mut open, BlockKind::Plain, Vec::new()).is_err() {
            return Arc::new([Command::Unknown(too_deep())]);
        }
        let triggering_rows = ["new", "old"].map(String::from);
        self.context.variables.extend(triggering_rows);
        for piece in pieces {
            let mut reader = self.nested(piece.tokens);
            let read = reader.openings(&mut open);
            let commands = read.and_then(|()| reader.closing_or_statement(&mut open));
            open.add(commands.unwrap_or_else(|cause| {
                let cause = describe(cause);
                // The place would count from the start of the block.
                let cause = cause.split(" at line ").next().unwrap_or_default();
                vec![Command::Unknown(not_understood(&piece.text, cause))]
            }));
        }
        while self.leave(&mut open).is_ok() {
            open.add([Command::Unknown("a block in it has no END".into())]);
        }
        (
            self.context.depth,
            self.context.loops,
            self.context.variables,
        ) = outer;
        open.blocks
            .pop()
            .map(|(_, commands)| commands)
            .unwrap_or_default()
            .into()
    }

    fn enter(&mut self, open: &mut Open, kind: BlockKind, first: Vec<Command>) -> Parsed<()> {
        if self.context.depth >= MAX_NESTING {
            return refuse(too_deep());
        }
        self.context.depth += 1;
        self.context.loops += usize::from(kind.repeats());
        open.blocks.push((kind, first));
        Ok(())
    }

    fn leave(&mut self, open: &mut Open) -> Parsed<()> {
        let is_inner = open.blocks.len() > 1;
        let Some((kind, commands)) = open.blocks.pop_if(|_| is_inner) else {
            return refuse("it ends a block that was not begun");
        };
        self.context.depth -= 1;
        self.context.loops -= usize::from(kind.repeats());
        open.add([Command::block(kind, commands)]);
        Ok(())
    }

    fn openings(&mut self, open: &mut Open) -> Parsed<()> {
        let is_postgres = self.engine == Engine::Postgres;
        loop {
            if self.eat("BEGIN") {
                open.is_declaring = false;
                self.enter(open, BlockKind::Plain, Vec::new())?;
            } else if self.eat("IF") {
                open.add(self.condition("THEN")?);
                self.enter(open, BlockKind::Branch, Vec::new())?;
            } else if self.eat("CASE") {
                open.add(self.expression("WHEN")?);
                self.enter(open, BlockKind::Branch, Vec::new())?;
            } else if self.eat("EXCEPTION") {
                // What is caught does not take effect.
                open.blocks
                    .last_mut()
                    .into_iter()
                    .for_each(|block| block.0 = BlockKind::Branch);
            } else if self.sees("ELSIF|ELSEIF|WHEN|ELSE") {
                self.leave(open)?;
                self.enter(open, BlockKind::Otherwise, Vec::new())?;
                if !self.eat("ELSE") && self.eat("_") {
                    open.add(self.branch_condition()?);
                }
            } else if self.eat("LOOP|REPEAT") {
                self.enter(open, BlockKind::Loop, Vec::new())?;
            } else if self.eat("WHILE") {
                let condition = self.condition("LOOP|DO")?;
                self.enter(open, BlockKind::Loop, condition)?;
            } else if self.eat("FOR|FOREACH") {
                self.for_loop(open)?;
            } else if self.eat("UNTIL") {
                open.add(self.expression("END")?);
            } else if self.eat("DECLARE _ HANDLER FOR") {
                self.list(|reader| reader.expect("[SQLSTATE] [VALUE|NOT] _"))?;
            } else if is_postgres && self.eat("DECLARE") {
                open.is_declaring = true;
            } else if !self.eat_any(&IDLE_OPENINGS) {
                return Ok(());
            }
        }
    }

    fn closing_or_statement(&mut self, open: &mut Open) -> Parsed<Vec<Command>> {
        if self.at_end() {
            Ok(Vec::new())
        } else if open.is_declaring || self.eat("DECLARE") {
            self.declaration()
        } else if self.eat("END") {
            self.leave(open).map(|()| Vec::new())
        } else {
            self.block_statement()
        }
    }

    /// The conditions that an exception handler names are no expression where they have `SQLSTATE`.
    fn branch_condition(&mut self) -> Parsed<Vec<Command>> {
        while self.eat_any(&["SQLSTATE _ [OR]", "_ OR SQLSTATE _ [OR]"]) {}
        self.condition("THEN")
    }

    fn for_loop(&mut self, open: &mut Open) -> Parsed<()> {
        let targets = self.take_until("IN");
        let targets = self.forget(&targets);
        self.context.variables.extend(targets);
        self.expect("IN")?;
        let is_query = self.sees("[(] SELECT|WITH|UPDATE|DELETE|INSERT|EXECUTE");
        let tokens = self.take_until("LOOP|DO");
        self.expect("LOOP|DO")?;
        if !is_query {
            return self.enter(open, BlockKind::Loop, Vec::new());
        }
        self.enter(open, BlockKind::QueryLoop, Vec::new())?;
        open.add(self.nested(tokens).statement()?);
        Ok(())
    }
}

fn too_deep() -> String {
    format!("it nests more than {MAX_NESTING} blocks deep")
}
