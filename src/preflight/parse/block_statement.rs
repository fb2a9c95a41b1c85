//! The statements and expressions of procedural code.

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::reader::{Parsed, Reader, describe, is_word};
use crate::preflight::command::{Command, Data};
use crate::sample::Engine;

/// Statements that touch no table.
const IDLE_STATEMENTS: &str = "NULL|FETCH|MOVE|CLOSE|GET|LEAVE|ITERATE|SIGNAL|RESIGNAL";
/// Statements that are no more than an expression, if they have one, and the word at which it ends.
const EXPRESSIONS: [(&str, &str); 5] = [
    ("EXIT|CONTINUE WHEN", ";"),
    ("EXIT|CONTINUE [_] [WHEN]", ";"),
    ("RETURN [NEXT]", ";"),
    ("ASSERT", ";"),
    (
        "RAISE [DEBUG|LOG|INFO|NOTICE|WARNING|EXCEPTION] [SQLSTATE]",
        "USING",
    ),
];

impl Reader<'_> {
    pub fn block_statement(&mut self) -> Parsed<Vec<Command>> {
        if self.sees(IDLE_STATEMENTS) {
            // FETCH and GET fill variables.
            let tokens = self.take_rest();
            self.forget(&tokens);
            Ok(Vec::new())
        } else if self.eat("OPEN") {
            self.cursor_query()
        } else if self.eat("PERFORM") {
            self.select(";")
        } else if self.eat("RETURN QUERY") {
            self.statement()
        } else if let Some((_, end)) = EXPRESSIONS.iter().find(|(words, _)| self.eat(words)) {
            let mut commands = self.expression(end)?;
            while self.eat("USING|, _ :=|=") {
                commands.extend(self.expression(",")?);
            }
            Ok(commands)
        } else if self.sees("_ :=|=|.") || *self.token(1) == Token::LBracket {
            let variable = self.identifier()?;
            self.take_until(":=|=");
            self.expect(":=|=")?;
            self.assignment(&variable)
        } else if self.engine != Engine::Postgres && self.sees("SELECT") {
            self.mysql_select()
        } else {
            self.forget_texts();
            let (tokens, _) = self.without_into();
            self.nested(tokens).statement()
        }
    }

    pub fn declaration(&mut self) -> Parsed<Vec<Command>> {
        let is_cursor = self.sees("_ [NO] [SCROLL] CURSOR");
        let variable = self.identifier()?;
        self.context.variables.insert(variable.clone());
        if is_cursor {
            return self.cursor_query();
        }
        self.take_until(":=|=|DEFAULT");
        if self.eat(":=|=|DEFAULT") {
            self.assignment(&variable)
        } else {
            Ok(Vec::new())
        }
    }

    /// The value may be SQL to run later.
    fn assignment(&mut self, variable: &str) -> Parsed<Vec<Command>> {
        let tokens = self.take_rest();
        let mut reader = self.nested(tokens.clone());
        let value = reader.parser.parse_expr().ok().filter(|_| reader.at_end());
        self.assign(variable, value.as_ref());
        self.nested(tokens).expression(";")
    }

    /// The variables among `tokens`, which from now on may hold any text.
    pub fn forget(&mut self, tokens: &[TokenWithSpan]) -> Vec<String> {
        let names = tokens.iter().filter_map(|token| match &token.token {
            Token::Word(word) => Some(self.member_name(&word.to_ident(token.span))),
            _ => None,
        });
        let names = Vec::from_iter(names);
        names.iter().for_each(|name| self.assign(name, None));
        names
    }

    fn cursor_query(&mut self) -> Parsed<Vec<Command>> {
        self.take_until("FOR|IS");
        if self.eat("FOR|IS") {
            self.statement()
        } else {
            Ok(Vec::new())
        }
    }

    pub fn condition(&mut self, end: &str) -> Parsed<Vec<Command>> {
        let tokens = self.take_until(end);
        self.expect(end)?;
        // A failure must not keep the block from opening.
        let commands = self.nested(tokens).expression(";");
        Ok(commands.unwrap_or_else(|cause| vec![Command::Unknown(describe(cause))]))
    }

    pub fn expression(&mut self, end: &str) -> Parsed<Vec<Command>> {
        let mut commands = self.select(end)?;
        for command in &mut commands {
            if let Command::Data(Data { is_expression, .. }) = command {
                *is_expression = true;
            }
        }
        Ok(commands)
    }

    /// The server, too, reads an expression as a query without its first word.
    fn select(&mut self, end: &str) -> Parsed<Vec<Command>> {
        let mut tokens = self.take_until(end);
        if tokens.is_empty() {
            return Ok(Vec::new());
        }
        // `sqlparser` takes `NEW.*` for no value.
        tokens.dedup_by(|star, period| {
            let is_whole_row = star.token == Token::Mul && period.token == Token::Period;
            if is_whole_row {
                period.token = Token::Whitespace(Whitespace::Space);
            }
            is_whole_row
        });
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        tokens.insert(0, TokenWithSpan::wrap(Token::make_keyword("SELECT")));
        self.nested(tokens).statement()
    }

    /// The statement without the `INTO` that fills variables, and those.
    pub fn without_into(&mut self) -> (Vec<TokenWithSpan>, Vec<String>) {
        let (mut tokens, mut variables) = (self.take_until("INTO"), Vec::new());
        while self.sees("INTO") {
            let names_table = tokens.last().is_some_and(|before| {
                let verbs = ["INSERT", "MERGE", "IGNORE", "REPLACE"];
                verbs.iter().any(|verb| is_word(&before.token, verb))
            });
            if names_table || !self.sees("INTO [STRICT] _") {
                tokens.push(self.parser.next_token());
            } else {
                self.eat("INTO [STRICT]");
                let mut targets = vec![self.parser.next_token()];
                while self.eat(".|,") {
                    targets.push(self.parser.next_token());
                }
                variables.extend(self.forget(&targets));
            }
            tokens.extend(self.take_until("INTO"));
        }
        (tokens, variables)
    }
}
