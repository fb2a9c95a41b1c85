//! Random tables and `ALTER TABLE` statements from a grammar. The same seed gives the same SQL.
//!
//! In a template `<a|b>` is one of `a` and `b`, `$name` is a part that the table must have, `@name` is that part's
//! definition, `%` is the table, and `#` is a number that no other clause of the statement has.

use std::collections::BTreeMap;

use fastrand::Rng;

pub struct Grammar {
    /// What all tables share.
    pub setup: &'static str,
    /// The name, how many tables in a hundred have it, the definition and a value. Generated columns have no value.
    pub columns: &'static [(&'static str, u8, &'static str, &'static str)],
    /// Name, share and text of what follows the columns in the parentheses of `CREATE TABLE`.
    pub constraints: &'static [Part],
    /// The same after the parentheses.
    pub options: &'static [Part],
    /// The same of the statements after `CREATE TABLE`.
    pub statements: &'static [Part],
    /// Each with its weight.
    pub clauses: &'static [(usize, &'static str)],
}

pub type Part = (&'static str, u8, &'static str);

pub struct Table {
    pub name: String,
    /// Makes the table with one row. The server may refuse it, since not all parts go together.
    pub sql: String,
    parts: BTreeMap<&'static str, String>,
}

impl Grammar {
    pub fn table(&self, rng: &mut Rng, name: &str) -> Table {
        let mut table = Table {
            name: name.to_owned(),
            sql: String::new(),
            parts: BTreeMap::new(),
        };
        let (mut elements, mut filled, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for &(column, share, definition, value) in self.columns {
            if let Some(definition) = table.add(rng, &(column, share, definition)) {
                elements.push(format!("{column} {definition}"));
                if !value.is_empty() {
                    filled.push(column);
                    values.push(value);
                }
            }
        }
        let mut add_all =
            |parts: &[Part]| Vec::from_iter(parts.iter().filter_map(|part| table.add(rng, part)));
        elements.extend(add_all(self.constraints));
        let (elements, options) = (elements.join(", "), add_all(self.options).join(" "));
        let mut statements = vec![format!("CREATE TABLE {name} ({elements}) {options}")];
        statements.extend(add_all(self.statements));
        let (filled, values) = (filled.join(", "), values.join(", "));
        statements.push(format!("INSERT INTO {name} ({filled}) VALUES ({values})"));
        table.sql = statements.join("; ");
        table
    }

    /// One to three clauses. The server may refuse them, since not all go together.
    pub fn clauses(&self, rng: &mut Rng, table: &Table) -> String {
        let weighted = |&(weight, clause)| std::iter::repeat_n(clause, weight);
        let templates: Vec<&str> = self.clauses.iter().flat_map(weighted).collect();
        let count = rng.usize(1..=3);
        let mut clauses = Vec::new();
        while clauses.len() < count {
            let template = templates[rng.usize(..templates.len())];
            let template = template.replace('#', &clauses.len().to_string());
            clauses.extend(table.expand(rng, &template));
        }
        clauses.join(", ")
    }
}

impl Table {
    /// Of several parts with one name, a table has at most one.
    fn add(&mut self, rng: &mut Rng, &(name, share, template): &Part) -> Option<String> {
        if rng.u8(..100) >= share || self.parts.contains_key(name) {
            return None;
        }
        let text = self.expand(rng, template)?;
        self.parts.insert(name, text.clone());
        Some(text)
    }

    /// `None` if it takes a part that the table lacks. `?name` asks for a part without writing it, and `!name` for its absence.
    fn expand(&self, rng: &mut Rng, template: &str) -> Option<String> {
        let mut text = template.replace('%', &self.name);
        while let Some(open) = text.rfind('<') {
            let close = open + text[open..].find('>').unwrap();
            let choice = rng.choice(Vec::from_iter(text[open + 1..close].split('|')))?;
            text = [&text[..open], choice, &text[close + 1..]].concat();
        }
        while let Some(sign) = text.find(['$', '@', '?', '!']) {
            let rest = &text[sign + 1..];
            let is_past_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
            let (name, rest) = rest.split_at(rest.find(is_past_name).unwrap_or(rest.len()));
            let written = match (&text[sign..=sign], self.parts.get(name)) {
                ("$", Some(_)) => name,
                ("@", Some(definition)) => definition,
                ("?", Some(_)) | ("!", None) => "",
                _ => return None,
            };
            text = [&text[..sign], written, rest].concat();
        }
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
