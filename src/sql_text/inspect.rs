//! What a statement does. Unlike masking, this wants the likeliest reading rather than the safest,
//! so it assumes default settings and reads versioned comments as code.

use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Dialect, Verb};

/// Words that may open a batch without being its point.
const SET_UP: [&str; 3] = ["BEGIN", "START", "SET"];

pub(super) fn verb(text: &str, dialect: Dialect) -> Verb {
    leading_word(text)
        .and_then(plain_verb)
        .unwrap_or_else(|| verb_from_tokens(main_statement(&tokens(text, dialect))))
}

pub(super) fn altered_table(text: &str, dialect: Dialect) -> Option<String> {
    let tokens = tokens(text, dialect);
    let (first, rest) = main_statement(&tokens).split_first()?;
    let rest = if is_any(first, &["ALTER", "OPTIMIZE"]) {
        let rest = skip(rest, &["ONLINE", "IGNORE", "LOCAL", "NO_WRITE_TO_BINLOG"]);
        after(rest, &["TABLE", "TABLES"])?
    } else if is_any(first, &["CREATE", "DROP"]) {
        let rest = skip(rest, &["OR", "REPLACE", "UNIQUE", "FULLTEXT", "SPATIAL"]);
        let rest = after(rest, &["INDEX"])?;
        rest.splitn(2, |token| is_any(token, &["ON"])).nth(1)?
    } else {
        return None;
    };
    let mut rest = skip(rest, &["IF", "EXISTS", "ONLY"]);
    while let [_, Token::Period, unqualified @ ..] = rest {
        rest = unqualified;
    }
    match rest.first()? {
        Token::Word(word) if dialect == Dialect::Postgres && word.quote_style.is_none() => {
            Some(word.value.to_ascii_lowercase())
        }
        token => name(token).map(str::to_owned),
    }
}

/// The index that a `CONCURRENTLY` statement leaves invalid if it is stopped: `Some(None)` if it goes unnamed.
pub(super) fn concurrent_index(text: &str, dialect: Dialect) -> Option<Option<String>> {
    let tokens = tokens(text, dialect);
    let (first, rest) = main_statement(&tokens).split_first()?;
    let rest = match is_any(first, &["REINDEX"]) {
        true => {
            return rest
                .iter()
                .any(|token| is_any(token, &["CONCURRENTLY"]))
                .then_some(None);
        }
        false => after(skip(rest, &["UNIQUE"]), &["INDEX"])?,
    };
    let mut rest = skip(after(rest, &["CONCURRENTLY"])?, &["IF", "NOT", "EXISTS"]);
    while let [_, Token::Period, unqualified @ ..] = rest {
        rest = unqualified;
    }
    let index = rest.first().filter(|token| !is_any(token, &["ON"]));
    Some(index.and_then(name).map(str::to_owned))
}

pub(super) fn mentions(text: &str, dialect: Dialect, identifier: &str) -> bool {
    let wanted = identifier.to_lowercase();
    tokens(text, dialect)
        .iter()
        .filter_map(name)
        .any(|name| name.to_lowercase() == wanted)
}

pub(super) fn flushes_every_table(text: &str, dialect: Dialect) -> bool {
    let tokens = tokens(text, dialect);
    let options = skip(
        main_statement(&tokens),
        &["FLUSH", "LOCAL", "NO_WRITE_TO_BINLOG"],
    );
    after(options, &["TABLE", "TABLES"])
        .is_some_and(|rest| rest.first().is_none_or(|next| is_any(next, &["WITH"])))
}

pub(super) fn asks_shared_lock(text: &str, dialect: Dialect) -> bool {
    // Most statements are settled without the cost of tokens.
    text.to_ascii_lowercase().contains("share")
        && tokens(text, dialect).windows(3).any(|words| match words {
            [first, second, third] if is_any(third, &["SHARE"]) => {
                is_any(second, &["FOR"])
                    || (is_any(first, &["FOR"]) && is_any(second, &["KEY"]))
                    || (is_any(first, &["LOCK"]) && is_any(second, &["IN"]))
            }
            _ => false,
        })
}

/// The first word, if only plain comments precede it. This spares most statements the tokeniser.
fn leading_word(text: &str) -> Option<&str> {
    let mut rest = text.trim_start();
    while let Some(comment) = rest.strip_prefix("/*") {
        let (body, after) = comment.split_once("*/")?;
        if body.starts_with('!') || body.contains("/*") {
            return None;
        }
        rest = after.trim_start();
    }
    rest.split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
}

/// The verb, where the first word settles it.
fn plain_verb(word: &str) -> Option<Verb> {
    Some(match word.to_ascii_uppercase().as_str() {
        "SELECT" | "TABLE" => Verb::Select,
        "INSERT" | "REPLACE" => Verb::Insert,
        "UPDATE" | "MERGE" => Verb::Update,
        "DELETE" => Verb::Delete,
        "ALTER" | "CREATE" | "DROP" | "RENAME" | "TRUNCATE" | "OPTIMIZE" | "REINDEX"
        | "CLUSTER" | "REFRESH" => Verb::SchemaChange,
        "FLUSH" => Verb::Flush,
        _ => return None,
    })
}

fn verb_from_tokens(statement: &[Token]) -> Verb {
    match statement {
        [Token::LParen, ..] => statement.iter().find_map(token_verb).unwrap_or(Verb::Other),
        [first, rest @ ..] if is_any(first, &["WITH"]) => verb_after_with(rest),
        [first, rest @ ..] if is_any(first, &["VACUUM"]) && is_full_vacuum(rest) => {
            Verb::SchemaChange
        }
        [first, rest @ ..] if is_any(first, &["LOCK"]) => match rest {
            [instance, for_, ..] if is_any(instance, &["INSTANCE"]) && is_any(for_, &["FOR"]) => {
                Verb::Other
            }
            _ => Verb::LockTables,
        },
        _ => statement
            .first()
            .and_then(token_verb)
            .unwrap_or(Verb::Other),
    }
}

/// The first verb that follows a common table expression's closing parenthesis.
fn verb_after_with(tokens: &[Token]) -> Verb {
    let mut depth = 0_usize;
    for pair in tokens.windows(2) {
        match pair {
            [Token::LParen, _] => depth += 1,
            [Token::RParen, next] => {
                depth = depth.saturating_sub(1);
                if let Some(verb) = token_verb(next).filter(|_| depth == 0) {
                    return verb;
                }
            }
            _ => {}
        }
    }
    Verb::Other
}

fn is_full_vacuum(options: &[Token]) -> bool {
    let mut from_full = options.iter().skip_while(|token| !is_any(token, &["FULL"]));
    from_full.next().is_some()
        && from_full.next().is_none_or(|value| {
            !is_any(value, &["FALSE", "OFF"]) && !matches!(value, Token::Number(n, _) if n == "0")
        })
}

/// The tokens without white space and comments, up to where the text was cut.
fn tokens(text: &str, dialect: Dialect) -> Vec<Token> {
    let dialect: &dyn sqlparser::dialect::Dialect = match dialect {
        Dialect::Postgres => &PostgreSqlDialect {},
        Dialect::MySql => &MySqlDialect {},
    };
    let mut tokens = Vec::new();
    let _cut = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut tokens);
    tokens
        .into_iter()
        .map(|spanned| spanned.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .collect()
}

fn main_statement(tokens: &[Token]) -> &[Token] {
    tokens
        .split(|token| *token == Token::SemiColon)
        .find(|statement| statement.first().is_some_and(|word| !is_any(word, &SET_UP)))
        .unwrap_or_default()
}

fn bare_word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

/// MySQL's double quotes count, as they hold a name under ANSI_QUOTES.
fn name(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) => Some(&word.value),
        Token::DoubleQuotedString(name) => Some(name),
        _ => None,
    }
}

fn token_verb(token: &Token) -> Option<Verb> {
    bare_word(token).and_then(plain_verb)
}

fn is_any(token: &Token, keywords: &[&str]) -> bool {
    bare_word(token).is_some_and(|word| keywords.iter().any(|k| word.eq_ignore_ascii_case(k)))
}

/// What follows the first token, if that is one of the keywords.
fn after<'a>(tokens: &'a [Token], keywords: &[&str]) -> Option<&'a [Token]> {
    let (first, rest) = tokens.split_first()?;
    is_any(first, keywords).then_some(rest)
}

fn skip<'a>(mut tokens: &'a [Token], keywords: &[&str]) -> &'a [Token] {
    while let Some(rest) = after(tokens, keywords) {
        tokens = rest;
    }
    tokens
}
