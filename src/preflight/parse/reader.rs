//! `sqlparser`'s parser over one statement, with a short way to spell the clauses that its grammar lacks.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect;
use super::prepared::Texts;
use crate::preflight::command::{Block, Command};
use crate::sample::Engine;
use crate::sample::schema::Request;

pub type Parsed<T> = Result<T, ParserError>;

/// `sqlparser` counts subqueries and operators as well as parentheses.
const MAX_RECURSION: usize = 200;

/// What the statements of a file leave for those after them.
#[derive(Default)]
pub struct Context {
    pub request: Request,
    pub texts: HashMap<String, Texts>,
    pub prepared: HashMap<String, Vec<Block>>,
    /// Those that the blocks around the statement declare.
    pub variables: BTreeSet<String>,
    /// How many blocks and prepared texts lie around the statement, and how many of them are loops.
    pub depth: usize,
    pub loops: usize,
}

pub struct Reader<'a> {
    pub engine: Engine,
    pub parser: Parser<'static>,
    pub context: &'a mut Context,
    pub own_lock_timeout: Option<Duration>,
}

impl<'a> Reader<'a> {
    pub fn new(engine: Engine, tokens: Vec<TokenWithSpan>, context: &'a mut Context) -> Self {
        Self {
            engine,
            parser: parser(engine, tokens),
            context,
            own_lock_timeout: None,
        }
    }

    /// Reads the whole statement. No commands means that it locks no table.
    pub fn statement(&mut self) -> Parsed<Vec<Command>> {
        let engine = self.engine;
        if engine != Engine::Postgres && self.sees("SELECT") {
            return self.mysql_select();
        }
        self.forget_texts();
        let commands = match engine {
            _ if self.eat("PREPARE") => self.prepare()?,
            _ if self.eat("EXECUTE") => self.execute()?,
            _ if self.eat("CALL") => {
                let mut procedure = self.name()?.name;
                if engine != Engine::Postgres {
                    procedure = procedure.to_lowercase();
                }
                self.eat("()");
                vec![Command::Call(procedure)]
            }
            Engine::Postgres => self.postgres_statement()?,
            _ => self.mysql_statement()?,
        };
        self.end().map(|()| commands)
    }

    /// A reader of a part of the statement, or of SQL that it holds.
    pub fn nested(&mut self, tokens: Vec<TokenWithSpan>) -> Reader<'_> {
        Reader::new(self.engine, tokens, self.context)
    }

    pub fn end(&self) -> Parsed<()> {
        if self.at_end() {
            Ok(())
        } else {
            self.expected("the end of the statement")
        }
    }

    pub fn token(&self, ahead: usize) -> &Token {
        &self.parser.token_at(self.parser.index() + ahead).token
    }

    pub fn at_end(&self) -> bool {
        *self.token(0) == Token::EOF
    }

    /// The tokens read since the parser stood at `start`.
    pub fn since(&self, start: usize) -> Vec<Token> {
        (start..self.parser.index())
            .map(|index| self.parser.token_at(index).token.clone())
            .collect()
    }

    /// Where a match of `pattern` ends that starts `ahead` tokens on. A pattern is keywords, with `A|B` for either, `[A]` for an optional one, `_` for any one
    /// name or value, `#` for a number, `()` for anything in parentheses, and punctuation as itself.
    fn matches(&self, mut ahead: usize, pattern: &str) -> Option<usize> {
        for part in pattern.split(' ') {
            let optional = part
                .strip_prefix('[')
                .and_then(|part| part.strip_suffix(']'));
            let token = self.token(ahead);
            let length =
                optional
                    .unwrap_or(part)
                    .split('|')
                    .find_map(|choice| match (choice, token) {
                        ("()", Token::LParen) => self.group_length(ahead),
                        (
                            "_",
                            Token::EOF | Token::Comma | Token::LParen | Token::RParen | Token::Eq,
                        ) => None,
                        ("_", _)
                        | ("#", Token::Number(..))
                        | ("=", Token::Eq)
                        | (",", Token::Comma)
                        | ("(", Token::LParen)
                        | (")", Token::RParen) => Some(1),
                        (":", Token::Colon)
                        | ("<<", Token::ShiftLeft)
                        | (">>", Token::ShiftRight) => Some(1),
                        (".", Token::Period) | ("*", Token::Mul) | (":=", Token::Assignment) => {
                            Some(1)
                        }
                        _ => is_word(token, choice).then_some(1),
                    });
            ahead += length.or(optional.map(|_| 0))?;
        }
        Some(ahead)
    }

    fn group_length(&self, start: usize) -> Option<usize> {
        let mut depth = 0_usize;
        for length in 1.. {
            match self.token(start + length - 1) {
                Token::LParen => depth += 1,
                Token::RParen if depth <= 1 => return Some(length),
                Token::RParen => depth -= 1,
                Token::EOF => break,
                _ => {}
            }
        }
        None
    }

    pub fn sees(&self, pattern: &str) -> bool {
        self.matches(0, pattern).is_some()
    }

    pub fn eat(&mut self, pattern: &str) -> bool {
        let length = self.matches(0, pattern);
        (0..length.unwrap_or(0)).for_each(|_| self.parser.advance_token());
        length.is_some()
    }

    pub fn eat_any(&mut self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| self.eat(pattern))
    }

    pub fn eat_all(&mut self, patterns: &[&str]) {
        while self.eat_any(patterns) {}
    }

    /// Takes `clause` out from the middle of what is left to read, so that `sqlparser` can read the rest. It is looked
    /// for right behind `after`, outside parentheses and before `end`.
    pub fn lift(&mut self, after: &str, clause: &str, end: &str) -> Option<Vec<TokenWithSpan>> {
        let mut ahead = 0;
        let found = loop {
            if *self.token(ahead) == Token::EOF || self.matches(ahead, end).is_some() {
                return None;
            }
            if let Some(start) = self.matches(ahead, after)
                && let Some(stop) = self.matches(start, clause)
            {
                break start..stop;
            }
            ahead = self.matches(ahead, "()").unwrap_or(ahead + 1);
        };
        let read = self.parser.index();
        let empty = parser(self.engine, Vec::new());
        let mut tokens = std::mem::replace(&mut self.parser, empty).into_tokens();
        tokens.drain(..read);
        let lifted = tokens.drain(found).collect();
        self.parser = parser(self.engine, tokens);
        Some(lifted)
    }

    pub fn expect(&mut self, pattern: &str) -> Parsed<()> {
        if self.eat(pattern) {
            Ok(())
        } else {
            self.expected(&pattern.replace("()", "(...)").replace('_', "a name"))
        }
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        self.parser.expected_ref(what, self.parser.peek_token_ref())
    }

    /// Something in parentheses, with them.
    pub fn group(&mut self) -> Parsed<Vec<Token>> {
        let start = self.parser.index();
        self.expect("()")?;
        Ok(self.since(start))
    }

    /// Passes over clauses that have no bearing on locks, up to `end` outside parentheses or the statement's end.
    pub fn skip_until(&mut self, end: &str) -> Parsed<Vec<Token>> {
        let start = self.parser.index();
        while !self.at_end() && !self.sees(end) {
            if self.sees("ALTER|DROP|CREATE|TRUNCATE|LOCK [UNIQUE] TABLE|INDEX") {
                return self.expected("a semicolon");
            }
            if !self.eat("()") {
                self.parser.advance_token();
            }
        }
        Ok(self.since(start))
    }

    pub fn skip_rest(&mut self) -> Parsed<Vec<Token>> {
        // No pattern matches a semicolon.
        self.skip_until(";")
    }

    /// Reads up to `end` outside parentheses and `CASE` expressions, or to the statement's end.
    pub fn take_until(&mut self, end: &str) -> Vec<TokenWithSpan> {
        let (mut tokens, mut depth) = (Vec::new(), 0_usize);
        while !self.at_end() && (depth > 0 || !self.sees(end)) {
            if self.sees("(|CASE") {
                depth += 1;
            } else if self.sees(")|END") {
                depth = depth.saturating_sub(1);
            }
            tokens.push(self.parser.next_token());
        }
        tokens
    }

    pub fn take_rest(&mut self) -> Vec<TokenWithSpan> {
        self.take_until(";")
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn parser(engine: Engine, tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    Parser::new(dialect(engine))
        .with_options(ParserOptions::new().with_unescape(false))
        .with_recursion_limit(MAX_RECURSION)
        .with_tokens_with_locations(tokens)
}

pub fn is_word(token: &Token, keyword: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
}

pub fn has_word(tokens: &[Token], keyword: &str) -> bool {
    tokens.iter().any(|token| is_word(token, keyword))
}

pub fn refuse<T>(reason: impl Into<String>) -> Parsed<T> {
    Err(ParserError::ParserError(reason.into()))
}

pub fn describe(error: ParserError) -> String {
    match error {
        ParserError::TokenizerError(reason) | ParserError::ParserError(reason) => reason
            .replace("Expected: ", "expected ")
            .replace("found: EOF", "found nothing more")
            .replace("found: ", "found ")
            .replace(" at Line: ", " at line ")
            .replace(", Column: ", ", column "),
        ParserError::RecursionLimitExceeded => "its expressions nest too deeply".into(),
    }
}
