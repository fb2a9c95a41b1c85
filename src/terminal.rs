//! Standard output and standard error. Colours reach only a terminal.

use std::io::{self, ErrorKind, Write};

use anstyle::{AnsiColor, Style};

use crate::human::printable;

pub const WIDTH: usize = 100;
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();

/// Untrusted text must have passed through [`crate::human::printable`]. A reader that stops early is no error.
pub fn print(text: &str) -> io::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}

pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "dbtriage: {message}");
}

pub fn wrapped(text: &str, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options)
        .into_iter()
        .map(String::from)
        .collect()
}
