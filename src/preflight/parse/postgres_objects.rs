//! PostgreSQL's routines, types, schemas and extensions, which lock tables only through what uses them.

use sqlparser::tokenizer::Token;

use super::reader::{Parsed, Reader, has_word};
use crate::preflight::command::{Command, Name};
use crate::sample::schema::{Domain, ObjectKind};

const KINDS: [(&str, ObjectKind); 4] = [
    ("FUNCTION|PROCEDURE|ROUTINE|AGGREGATE", ObjectKind::Function),
    ("TYPE|DOMAIN", ObjectKind::Type),
    ("SCHEMA", ObjectKind::Schema),
    ("EXTENSION", ObjectKind::Extension),
];

impl Reader<'_> {
    pub fn postgres_object(&mut self) -> Parsed<Option<Vec<Command>>> {
        if self.eat("CREATE [OR] [REPLACE] FUNCTION|PROCEDURE") {
            return Ok(Some(vec![self.create_routine()?]));
        } else if self.eat("CREATE DOMAIN") {
            return Ok(Some(vec![self.create_domain()?]));
        }
        if self.sees("ALTER FUNCTION|ROUTINE _ [()] VOLATILE")
            || self.sees("ALTER FUNCTION|ROUTINE _ . _ [()] VOLATILE")
        {
            self.expect("ALTER _")?;
            let function = self.name()?.name;
            self.skip_rest()?;
            return Ok(Some(vec![Command::MakeVolatile(function)]));
        }
        for (words, kind) in KINDS {
            if self.eat(&format!("DROP {words} [IF] [EXISTS]")) {
                return self.drop_objects(kind).map(Some);
            } else if self.sees(&format!("ALTER {words} _ [()] RENAME TO"))
                || self.sees(&format!("ALTER {words} _ . _ [()] RENAME TO"))
            {
                self.expect("ALTER _")?;
                let from = self.name()?;
                self.expect("[()] RENAME TO")?;
                let to = self.identifier()?;
                return Ok(Some(vec![Command::RenameObject { kind, from, to }]));
            }
        }
        Ok(None)
    }

    fn drop_objects(&mut self, kind: ObjectKind) -> Parsed<Vec<Command>> {
        let names: Vec<Name> = self.list(|reader| {
            let name = reader.name();
            reader.eat("()");
            name
        })?;
        self.eat("RESTRICT");
        // An extension takes its own tables along in any case.
        if !self.eat("CASCADE") && kind != ObjectKind::Extension {
            return Ok(Vec::new());
        }
        self.context.request.dependencies = true;
        let drop = |name| Command::DropObject(kind, name);
        Ok(names.into_iter().map(drop).collect())
    }

    fn create_routine(&mut self) -> Parsed<Command> {
        let name = self.name()?;
        let has_arguments = self.group()?.len() > 2;
        let start = self.parser.index();
        let traits = self.skip_until("AS|RETURN|BEGIN")?;
        let routine = |traits: &[Token], body| Command::CreateRoutine {
            name,
            volatile: !has_word(traits, "IMMUTABLE") && !has_word(traits, "STABLE"),
            has_arguments,
            body,
        };
        if self.sees("RETURN|BEGIN") {
            self.lift("BEGIN", "ATOMIC", ";");
            return Ok(routine(&traits, Some(self.unquoted_body())));
        }
        let literal = self.eat("AS").then(|| self.parser.parse_value());
        let source = literal.and_then(|literal| self.string(&literal.ok()?.value));
        self.skip_rest()?;
        let rest = self.since(start);
        let is_readable = rest.windows(2).any(|pair| {
            let language = match &pair[1] {
                Token::Word(word) => word.value.to_lowercase(),
                Token::SingleQuotedString(word) => word.to_lowercase(),
                _ => return false,
            };
            has_word(&pair[..1], "LANGUAGE") && ["sql", "plpgsql"].contains(&language.as_str())
        });
        let body = (source.filter(|_| is_readable)).map(|source| self.postgres_body(&source));
        Ok(routine(&rest, body))
    }

    fn create_domain(&mut self) -> Parsed<Command> {
        let name = self.name()?.name;
        self.eat("AS");
        let base_type = self.data_type()?.to_sql();
        let start = self.parser.index();
        self.skip_until("DEFAULT")?;
        let default = self.eat("DEFAULT").then(|| self.parser.parse_expr());
        let default_calls = default.transpose()?.map(|value| self.calls_in(&value));
        self.skip_rest()?;
        let rest = self.since(start);
        Ok(Command::CreateDomain {
            name,
            domain: Domain {
                base_type,
                constrained: has_word(&rest, "CHECK") || has_word(&rest, "NOT"),
                volatile_default: false,
            },
            default_calls: default_calls.unwrap_or_default(),
        })
    }
}
