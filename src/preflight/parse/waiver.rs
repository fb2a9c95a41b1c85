//! Comments such as `-- dbtriage: allow blocks_writes, no_lock_timeout (the table is not in use yet)`.

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};
use strum::VariantNames;

use crate::preflight::{Error, Rule};

pub fn comment(token: &Token) -> Option<&str> {
    match token {
        Token::Whitespace(
            Whitespace::SingleLineComment { comment, .. } | Whitespace::MultiLineComment(comment),
        ) => Some(comment),
        _ => None,
    }
}

/// None for any other token.
pub fn rules(token: &TokenWithSpan) -> Result<Vec<Rule>, Error> {
    let text = comment(&token.token).unwrap_or_default().to_lowercase();
    let Some(text) = text.trim_start().strip_prefix("dbtriage:") else {
        return Ok(Vec::new());
    };
    let is_separator = |c: char| c.is_whitespace() || ",:;.".contains(c);
    let mut words = text.split(is_separator).filter(|word| !word.is_empty());
    if words.next() != Some("allow") {
        return Ok(Vec::new());
    }
    let rules: Vec<Rule> = words.clone().map_while(|word| word.parse().ok()).collect();
    // The reason may be any text, but a word that looks like a rule is a misspelt one.
    let misspelt = words
        .nth(rules.len())
        .filter(|word| rules.is_empty() || word.contains('_') && !word.starts_with('('));
    if rules.is_empty() || misspelt.is_some() {
        let word = crate::human::shortened(misspelt.unwrap_or_default(), 40);
        return Err(Error::Line {
            line: token.span.start.line,
            problem: format!(
                "the waiver names `{word}`, which is none of {}",
                Rule::VARIANTS.join(", ")
            ),
        });
    }
    Ok(rules)
}
