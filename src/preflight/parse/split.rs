//! Cuts a file into statements as `psql`, `mysql` and migration tools do.

use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::reader::is_word;
use super::{dialect, prepared, waiver};
use crate::preflight::{Error, Rule};
use crate::sample::Engine;
use crate::{human, sql_text};

pub const MAX_NESTING: usize = 40;
/// Names, keywords and operators in one statement. Each can deepen the syntax tree by a level; values cannot.
pub const MAX_WORDS: usize = 50_000;
/// In one statement. A value takes some hundred bytes in the syntax tree.
pub const MAX_TOKENS: usize = 500_000;
pub const MAX_STATEMENTS: usize = 50_000;
const MAX_SHOWN_CHARS: usize = 240;
const SECRET_WORDS: [&str; 3] = ["PASSWORD", "IDENTIFIED", "CONNECTION"];

/// Django's `sqlmigrate` leaves only a comment where `RunPython` will run, under the locks taken before it.
const PYTHON_COMMENT: &str = "CANNOT BE WRITTEN AS SQL";
/// What stands in for that comment as a statement.
pub const PYTHON: &str = "RunPython";

/// `psql` commands that send nothing to the server.
const IDLE_PSQL_COMMANDS: [&str; 6] = [
    "\\restrict",
    "\\unrestrict",
    "\\echo",
    "\\timing",
    "\\pset",
    "\\set ON_ERROR_STOP",
];

#[derive(Default)]
pub struct Piece {
    pub line: u64,
    pub text: String,
    /// Without white space and comments.
    pub tokens: Vec<TokenWithSpan>,
    pub waived: Vec<Rule>,
}

pub fn statements(engine: Engine, text: &str) -> Result<Vec<Piece>, Error> {
    let text = without_client_syntax(engine, text);

    let mut tokens = Vec::new();
    let tokenized = Tokenizer::new(dialect(engine), &text)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut tokens);
    if let Err(error) = tokenized {
        // The error's own place can be the end of the file; the last token ends where the trouble begins.
        let line = tokens.last().map_or(1, |token| token.span.end.line);
        return Err(Error::Line {
            line,
            problem: error.message,
        });
    }

    let mut cutter = Cutter::default();
    tokens
        .into_iter()
        .try_for_each(|token| cutter.push(token))?;
    cutter.finish()
}

#[derive(Default)]
struct Cutter {
    pieces: Vec<Piece>,
    /// From the statement's first word on.
    tokens: Vec<TokenWithSpan>,
    body: RoutineBody,
    /// With their lines.
    waivers: Vec<(u64, Rule)>,
    /// Where the last statement ended.
    end_line: u64,
}

impl Cutter {
    fn push(&mut self, token: TokenWithSpan) -> Result<(), Error> {
        let line = token.span.start.line;
        if self.tokens.len() == MAX_TOKENS || self.pieces.len() > MAX_STATEMENTS {
            return Err(too_long(line, self.tokens.len() == MAX_TOKENS));
        }
        // These are the client's commands, which end with their line.
        if self.tokens.first().is_some_and(|first| {
            first.span.start.line < line
                && (first.token == Token::Backslash || is_word(&first.token, "SOURCE"))
        }) {
            self.cut(line - 1)?;
        }
        if self.tokens.is_empty() && line > self.end_line {
            self.waive_for_last();
        }
        let waived = waiver::rules(&token)?.into_iter();
        self.waivers.extend(waived.map(|rule| (line, rule)));
        self.body.follow(&token.token);
        if waiver::comment(&token.token).is_some_and(|text| text.contains(PYTHON_COMMENT)) {
            let python = TokenWithSpan::new(Token::make_word(PYTHON, None), token.span);
            let unfinished = std::mem::replace(&mut self.tokens, vec![python]);
            self.cut(line)?;
            self.tokens = unfinished;
        } else if token.token == Token::SemiColon && self.body.open_blocks == 0 {
            self.cut(line)?;
        } else if !self.tokens.is_empty() || !matches!(token.token, Token::Whitespace(_)) {
            self.tokens.push(token);
        }
        Ok(())
    }

    fn cut(&mut self, line: u64) -> Result<(), Error> {
        if let Some(mut piece) = piece(std::mem::take(&mut self.tokens))? {
            piece.waived = self.waivers.drain(..).map(|(_, rule)| rule).collect();
            self.pieces.push(piece);
            self.end_line = line;
        }
        self.body = RoutineBody::default();
        Ok(())
    }

    /// A comment that closes the line on which a statement ends is that statement's.
    fn waive_for_last(&mut self) {
        let waivers = self.waivers.iter();
        let trailing = waivers
            .take_while(|(line, _)| *line == self.end_line)
            .count();
        if let Some(last) = self.pieces.last_mut() {
            let rules = self.waivers.drain(..trailing).map(|(_, rule)| rule);
            last.waived.extend(rules);
        }
    }

    fn finish(mut self) -> Result<Vec<Piece>, Error> {
        let is_open = self.body.open_blocks > 0;
        self.cut(0)?;
        self.waive_for_last();
        match (self.pieces.last(), self.waivers.first()) {
            (Some(last), _) if is_open => Err(Error::not_understood(
                last.line,
                &last.text,
                "its BEGIN has no END",
            )),
            (_, Some(&(line, _))) => Err(Error::Line {
                line,
                problem: "no statement follows the waiver; put it above its statement".into(),
            }),
            _ => Ok(self.pieces),
        }
    }
}

fn too_long(line: u64, in_one_statement: bool) -> Error {
    let problem = if in_one_statement {
        format!("the statement has more than {MAX_TOKENS} words, values and signs")
    } else {
        format!("the file has more than {MAX_STATEMENTS} statements")
    };
    let problem = format!("{problem}; check the DDL apart from the data");
    Error::Line { line, problem }
}

/// Picks, of two spellings that MySQL takes, the one that `sqlparser` takes everywhere.
fn respell(tokens: &mut [TokenWithSpan]) {
    if let [verb, noun, ..] = tokens
        && ["DROP", "RENAME"]
            .iter()
            .any(|word| is_word(&verb.token, word))
        && is_word(&noun.token, "TABLES")
    {
        noun.token = Token::make_keyword("TABLE");
    }
    for TokenWithSpan { token, .. } in tokens {
        if let Token::DoubleQuotedString(text) = token {
            let text = prepared::unescaped(text, '"');
            *token = Token::SingleQuotedString(text.replace('\\', r"\\").replace('\'', "''"));
        }
    }
}

/// Leaves what the server would receive, on the same lines.
fn without_client_syntax(engine: Engine, text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut delimiter = ";";
    let mut sql = String::with_capacity(text.len());
    for line in text.lines() {
        // Files joined with `cat` keep their byte-order marks.
        let line = line.trim_start_matches('\u{feff}');
        let mut words = line.split_whitespace();
        if engine == Engine::Postgres {
            let command = line.trim_start();
            // A second backslash starts another command, or returns to SQL.
            let is_idle = IDLE_PSQL_COMMANDS
                .iter()
                .any(|idle| command.starts_with(idle))
                && command.matches('\\').count() == 1;
            if !is_idle {
                sql.push_str(line);
            }
        } else if let (Some(command), Some(new), None) = (words.next(), words.next(), words.next())
            && command.eq_ignore_ascii_case("delimiter")
            && !new.contains(char::is_alphanumeric)
        {
            delimiter = new;
        } else if let Some(comment) = line.trim_start().strip_prefix("--") {
            // Liquibase's `--changeset` lacks the space that the server asks of a comment.
            sql.push_str("-- ");
            sql.push_str(comment);
        } else {
            // MariaDB runs what stands in `/*M! */`, except for the line that its dumps address to the client.
            sql.push_str(
                &line
                    .replace(delimiter, ";")
                    .replace("/*M!999999", "/*")
                    .replace("/*M!", "/*!"),
            );
        }
        sql.push('\n');
    }
    sql
}

/// Tells the semicolons inside a trigger's or a routine's `BEGIN ... END` from the one that ends it.
#[derive(Default)]
struct RoutineBody {
    statement: Opening,
    open_blocks: usize,
    after_end: bool,
    after_period: bool,
}

#[derive(Default, PartialEq)]
enum Opening {
    #[default]
    Nothing,
    Create,
    Routine,
    Other,
}

impl RoutineBody {
    fn follow(&mut self, token: &Token) {
        if matches!(token, Token::Whitespace(_)) {
            return;
        }
        let is_any = |words: &[&str]| words.iter().any(|word| is_word(token, word));
        let after_end = std::mem::take(&mut self.after_end);
        let after_period = std::mem::replace(&mut self.after_period, *token == Token::Period);
        match self.statement {
            Opening::Nothing if is_any(&["CREATE"]) => self.statement = Opening::Create,
            Opening::Nothing => self.statement = Opening::Other,
            Opening::Create if is_any(&["TRIGGER", "PROCEDURE", "FUNCTION", "EVENT"]) => {
                self.statement = Opening::Routine
            }
            Opening::Create if is_any(&["TABLE", "INDEX", "VIEW", "TYPE", "POLICY", "AS"]) => {
                self.statement = Opening::Other
            }
            Opening::Routine if after_period => {}
            // These blocks were not counted as they opened, so their END closed nothing.
            Opening::Routine if after_end && is_any(&["IF", "LOOP", "WHILE", "REPEAT"]) => {
                self.open_blocks += 1
            }
            Opening::Routine if !after_end && is_any(&["BEGIN", "CASE"]) => self.open_blocks += 1,
            Opening::Routine if self.open_blocks > 0 && is_any(&["END"]) => {
                self.open_blocks -= 1;
                self.after_end = true;
            }
            _ => {}
        }
    }
}

pub fn piece(mut tokens: Vec<TokenWithSpan>) -> Result<Option<Piece>, Error> {
    let text = shown(&tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let Some(line) = tokens.first().map(|token| token.span.start.line) else {
        return Ok(None);
    };
    let (mut depth, mut words) = (0_usize, 0);
    for token in &tokens {
        match &token.token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) => {}
            token if is_word(token, "NULL") => {}
            _ => words += 1,
        }
        if depth > MAX_NESTING {
            return Err(Error::not_understood(
                line,
                &text,
                format!("it nests more than {MAX_NESTING} parentheses deep"),
            ));
        }
    }
    if words > MAX_WORDS {
        return Err(Error::not_understood(
            line,
            &text,
            format!("it has more than {MAX_WORDS} words and operators"),
        ));
    }
    respell(&mut tokens);
    tokens.shrink_to_fit();
    Ok(Some(Piece {
        line,
        text,
        tokens,
        waived: Vec::new(),
    }))
}

fn shown(tokens: &[TokenWithSpan]) -> String {
    let mut text = String::new();
    let mut secret = false;
    for TokenWithSpan { token, .. } in tokens {
        secret |= SECRET_WORDS.iter().any(|word| is_word(token, word));
        match token {
            Token::Whitespace(_) => text.push(' '),
            // A text to prepare can hold a password too.
            Token::SingleQuotedString(sql) | Token::DoubleQuotedString(sql)
                if SECRET_WORDS
                    .iter()
                    .any(|word| sql.to_uppercase().contains(word)) =>
            {
                text.push('?')
            }
            Token::CopyData { .. } => {}
            Token::SingleQuotedString(_)
            | Token::DoubleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::HexStringLiteral(_)
            | Token::DollarQuotedString(_)
                if secret =>
            {
                text.push('?');
            }
            // A body can hold a password too, and is too long to show.
            Token::DollarQuotedString(_) => text.push_str("$$...$$"),
            _ => text.push_str(&token.to_string()),
        }
    }
    let statement = sql_text::StatementText::new(&text, sql_text::Dialect::Postgres);
    if statement.may_set_secret() {
        text = statement.masked();
    }
    human::shortened(
        &text.split_whitespace().collect::<Vec<_>>().join(" "),
        MAX_SHOWN_CHARS,
    )
}
