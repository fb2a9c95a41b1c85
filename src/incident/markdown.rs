//! Puts untrusted text into Markdown so that it stays text.

use crate::human::printable;

/// For within a line or a table's cell, never a line's start. It leaves harmless punctuation alone, since the
/// document is also read in a terminal.
pub(crate) fn text(foreign: &str) -> String {
    let mut escaped = String::new();
    let shown = printable(foreign);
    let mut characters = shown.chars().peekable();
    while let Some(character) = characters.next() {
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' | '@' => true,
            '_' => {
                !(escaped.ends_with(char::is_alphanumeric)
                    && characters.peek().is_some_and(|next| next.is_alphanumeric()))
            }
            // Bare addresses become links.
            ':' => characters.peek() == Some(&'/'),
            '.' => escaped.ends_with("www"),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// In a fence that nothing inside can close.
pub(super) fn block(language: &str, foreign: &str) -> String {
    let runs = foreign.split(|character| character != '`').map(str::len);
    let fence = "`".repeat(runs.max().unwrap_or(0).max(2) + 1);
    let lines: Vec<String> = foreign.lines().map(printable).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

/// Every cell is taken as untrusted text.
pub(crate) fn table<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.join(" | "));
    let top = [line(heads.map(text)), format!("|{}", "---|".repeat(N))];
    let rows = rows
        .into_iter()
        .map(|row| line(row.map(|cell| text(&cell))));
    top.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_names_stay_readable() {
        assert_eq!(text("shop.order_items (x)"), "shop.order_items (x)");
        assert_eq!(
            text("<b>_a_|![x](http://www.h)\n# `c`\\"),
            r"\<b\>\_a\_\|!\[x\](http\://www\.h)\\n\# \`c\`\\"
        );
    }

    #[test]
    fn a_fence_outgrows_its_content() {
        assert_eq!(
            block("sql", "a\n````\r\x1b<b>"),
            "`````sql\na\n````\\r\\u{1b}<b>\n`````"
        );
    }
}
