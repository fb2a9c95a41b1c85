//! Columns, indexes and constraints, in `CREATE TABLE` and after `ADD`.

use sqlparser::ast::{
    CheckConstraint, ColumnOption, CreateIndex, Expr, ForeignKeyConstraint,
    GeneratedExpressionMode, Ident, IndexColumn, ReferentialAction, TableConstraint, Value,
};

use super::names::{bare, terms};
use super::reader::{Parsed, Reader, has_word, is_word, refuse};
use crate::preflight::column_type::ColumnType;
use crate::preflight::command::{
    Action, ColumnDefault, CreateTable, Generated, NewCheck, NewColumn, NewForeignKey, NewIndex,
    Place, PostgresAction,
};
use crate::sample::Engine;
use crate::sample::schema::{Event, IndexKind, KeyActions};

/// What may follow an index or a constraint where `sqlparser` stops. None of it bears on locks.
const IDLE_KEY_OPTIONS: [&str; 11] = [
    "USING INDEX TABLESPACE _",
    "USING BTREE|HASH|RTREE",
    "WITH ()",
    "WITH PARSER _",
    "KEY_BLOCK_SIZE|ENGINE_ATTRIBUTE [=] _",
    "COMMENT _",
    "VISIBLE|INVISIBLE",
    "[NOT] IGNORED|DEFERRABLE",
    "INITIALLY DEFERRED|IMMEDIATE",
    // The columns of `ON DELETE SET NULL`.
    "()",
    "NO INHERIT",
];

/// The same, of a column.
const IDLE_COLUMN_OPTIONS: [&str; 4] = [
    "VISIBLE",
    "COLUMN_FORMAT|STORAGE|COMPRESSION _",
    "WITH ()",
    "USING INDEX TABLESPACE _",
];

impl Reader<'_> {
    /// The parenthesized list of `CREATE TABLE`.
    pub fn table_elements(&mut self, table: &mut CreateTable) -> Parsed<()> {
        self.expect("(")?;
        while !self.eat(")") {
            if self.eat("LIKE") {
                table.like = Some(self.name()?);
                self.eat_all(&["INCLUDING|EXCLUDING _"]);
            } else {
                table.elements.push(self.element(false)?);
            }
            if !self.sees(")") {
                self.expect(",")?;
            }
        }
        Ok(())
    }

    /// After `ADD`.
    pub fn addition(&mut self) -> Parsed<Action> {
        let is_column = self.eat("COLUMN");
        let if_not_exists = self.eat("IF NOT EXISTS");
        if is_column {
            let column = self.column()?;
            Ok(Action::AddColumn {
                column,
                if_not_exists,
            })
        } else {
            self.element(if_not_exists)
        }
    }

    pub fn element(&mut self, if_not_exists: bool) -> Parsed<Action> {
        if self.sees("NOT NULL") || self.sees("CONSTRAINT _ NOT NULL") {
            return self.not_null_constraint();
        }
        let start = self.parser.index();
        match self.parser.parse_optional_table_constraint()? {
            Some(constraint) => {
                let validated = self.key_options();
                let mut action = self.constraint(&constraint, validated)?;
                if let Action::AddIndex(index) = &mut action {
                    index.hashed = self.has_read_using_hash(start);
                }
                Ok(action)
            }
            None => Ok(Action::AddColumn {
                column: self.column()?,
                if_not_exists,
            }),
        }
    }

    /// The words may stand before the columns or after them.
    pub fn has_read_using_hash(&self, start: usize) -> bool {
        (self.since(start).windows(2))
            .any(|pair| is_word(&pair[0], "USING") && is_word(&pair[1], "HASH"))
    }

    /// Since PostgreSQL 18.
    fn not_null_constraint(&mut self) -> Parsed<Action> {
        let name = self.constraint_name()?;
        self.expect("NOT NULL")?;
        let columns = vec![self.identifier()?];
        Ok(Action::AddCheck(NewCheck {
            name,
            proves_not_null: columns.clone(),
            columns,
            validated: self.key_options(),
        }))
    }

    fn constraint_name(&mut self) -> Parsed<Option<String>> {
        let named = self.eat("CONSTRAINT") && !self.sees("CHECK");
        named.then(|| self.identifier()).transpose()
    }

    /// Says whether the rows already there are to be checked.
    pub fn key_options(&mut self) -> bool {
        self.eat_all(&IDLE_KEY_OPTIONS);
        let unchecked = self.eat("NOT VALID|ENFORCED");
        self.eat_all(&IDLE_KEY_OPTIONS);
        !unchecked
    }

    /// Stands in for `parse_column_def`, which gives up at the first attribute that it lacks.
    pub fn column(&mut self) -> Parsed<Box<NewColumn>> {
        let mut column = Box::new(NewColumn {
            name: self.identifier()?,
            data_type: self.data_type()?,
            ..NewColumn::default()
        });
        if column.data_type.is_serial() {
            column.generated = Some(Generated::Counter);
        }
        loop {
            let name = self.constraint_name()?;
            if self.rare_column_option(&mut column)? {
                continue;
            }
            let start = self.parser.index();
            match self.parser.parse_optional_column_option()? {
                Some(option) => self.column_option(&mut column, name, &option)?,
                // It swallows some keywords of other dialects.
                None if self.parser.index() != start => {
                    self.parser.prev_token();
                    return self.expected("an attribute that this server's columns have");
                }
                None => break,
            }
        }
        column.not_null |= column.generated == Some(Generated::Counter);
        Ok(column)
    }

    pub fn data_type(&mut self) -> Parsed<ColumnType> {
        let start = self.parser.index();
        // `sqlparser` knows only some of the attributes that MySQL lets follow a number's type.
        if self.engine == Engine::Postgres
            || !self.eat("FLOAT|DOUBLE|REAL|DECIMAL|NUMERIC [PRECISION] [()]")
        {
            self.parser.parse_data_type()?;
        }
        self.eat_all(&["UNSIGNED|SIGNED|ZEROFILL"]);
        let data_type = ColumnType::from_tokens(self.engine, &self.since(start));
        self.context.request.names.insert(data_type.name.clone());
        Ok(data_type)
    }

    fn rare_column_option(&mut self, column: &mut NewColumn) -> Parsed<bool> {
        if self.engine == Engine::Postgres
            && !self.sees("GENERATED ALWAYS AS () STORED")
            && self.eat("GENERATED ALWAYS AS () [VIRTUAL]")
        {
            column.generated = Some(Generated::Virtual);
        } else if self.eat("PERSISTENT") {
            column.generated = Some(Generated::Stored);
        } else if self.eat("CHARSET") {
            column.encoding.charset = Some(self.identifier()?);
        } else if self.eat("BINARY") {
            column.encoding.binary = true;
        } else if self.eat("FIRST") {
            column.place = Some(Place::First);
        } else if self.eat("AFTER") {
            column.place = Some(Place::After(self.identifier()?));
        } else {
            return Ok(self.eat_any(&IDLE_COLUMN_OPTIONS));
        }
        Ok(true)
    }

    fn column_option(
        &mut self,
        column: &mut NewColumn,
        name: Option<String>,
        option: &ColumnOption,
    ) -> Parsed<()> {
        let own_column = vec![column.name.clone()];
        let index = |name, kind, columns| NewIndex {
            name,
            kind,
            columns,
            computed: false,
            prefixes: Vec::new(),
            hashed: false,
        };
        match option {
            ColumnOption::NotNull => column.not_null = true,
            ColumnOption::Default(value) => {
                column.default = Some(ColumnDefault {
                    parenthesized: matches!(value, Expr::Nested(_)),
                    is_null: matches!(bare(value), Expr::Value(value) if value.value == Value::Null),
                    reads_columns: !self.columns_in(value).is_empty(),
                    calls: self.calls_in(value),
                })
            }
            ColumnOption::Generated {
                generation_expr,
                generation_expr_mode,
                ..
            } => {
                column.expression = generation_expr.as_ref().map(Expr::to_string);
                column.generated = Some(match (generation_expr, generation_expr_mode) {
                    (None, _) => Generated::Counter,
                    (_, Some(GeneratedExpressionMode::Stored)) => Generated::Stored,
                    _ => Generated::Virtual,
                })
            }
            ColumnOption::DialectSpecific(words) if has_word(words, "AUTO_INCREMENT") => {
                column.generated = Some(Generated::Counter)
            }
            ColumnOption::Unique(_) => {
                column.index = Some(index(name, IndexKind::Unique, own_column))
            }
            ColumnOption::PrimaryKey(_) => {
                column.index = Some(index(name, IndexKind::Primary, own_column));
                column.not_null = true;
            }
            ColumnOption::ForeignKey(key) => {
                column.references = Some(NewForeignKey {
                    name,
                    columns: own_column,
                    ..self.foreign_key(key, true)?
                })
            }
            ColumnOption::Check(check) => {
                column.check = Some(NewCheck {
                    name,
                    ..self.check(check, true)
                })
            }
            ColumnOption::CharacterSet(name) => column.encoding.charset = self.unqualified(name),
            ColumnOption::Collation(name) => column.encoding.collation = self.unqualified(name),
            ColumnOption::Srid(_) => column.has_srid = true,
            ColumnOption::Null
            | ColumnOption::Comment(_)
            | ColumnOption::OnUpdate(_)
            | ColumnOption::Invisible => {}
            other => return refuse(format!("preflight does not know what `{other}` costs")),
        }
        Ok(())
    }

    fn constraint(&mut self, constraint: &TableConstraint, validated: bool) -> Parsed<Action> {
        let index = |kind, name: Option<&Ident>, keys: &[IndexColumn], included: &[Ident]| {
            let name = name.map(|name| self.member_name(name));
            self.index(kind, name, keys, included, None)
        };
        Ok(Action::AddIndex(match constraint {
            TableConstraint::PrimaryKey(key) => {
                let name = key.name.as_ref();
                index(IndexKind::Primary, name, &key.columns, &key.include)
            }
            TableConstraint::Unique(key) => {
                let name = key.index_name.as_ref().or(key.name.as_ref());
                index(IndexKind::Unique, name, &key.columns, &key.include)
            }
            TableConstraint::Index(key) => {
                index(IndexKind::Plain, key.name.as_ref(), &key.columns, &[])
            }
            TableConstraint::FulltextOrSpatial(key) => {
                let kind = if key.fulltext {
                    IndexKind::Fulltext
                } else {
                    IndexKind::Spatial
                };
                index(kind, key.opt_index_name.as_ref(), &key.columns, &[])
            }
            TableConstraint::Exclude(key) => {
                let name = key.name.as_ref().map(|name| self.member_name(name));
                let keys = Vec::from_iter(key.elements.iter().map(|one| one.column.clone()));
                let predicate = key.where_clause.as_deref();
                self.index(IndexKind::Plain, name, &keys, &key.include, predicate)
            }
            TableConstraint::PrimaryKeyUsingIndex(key) | TableConstraint::UniqueUsingIndex(key) => {
                return Ok(Action::Postgres(PostgresAction::AdoptIndex {
                    index: self.member_name(&key.index_name),
                    primary: matches!(constraint, TableConstraint::PrimaryKeyUsingIndex(_)),
                }));
            }
            TableConstraint::ForeignKey(key) => {
                return self.foreign_key(key, validated).map(Action::AddForeignKey);
            }
            TableConstraint::Check(check) => {
                return Ok(Action::AddCheck(self.check(check, validated)));
            }
        }))
    }

    pub fn created_index(&mut self, create: &CreateIndex, kind: IndexKind) -> NewIndex {
        let name = create.name.as_ref().and_then(|name| self.unqualified(name));
        self.context.request.names.extend(name.clone());
        let predicate = create.predicate.as_ref();
        self.index(kind, name, &create.columns, &create.include, predicate)
    }

    fn index(
        &self,
        kind: IndexKind,
        name: Option<String>,
        keys: &[IndexColumn],
        included: &[Ident],
        predicate: Option<&Expr>,
    ) -> NewIndex {
        let mut columns = Vec::new();
        let (mut computed, mut prefixes) = (predicate.is_some(), Vec::new());
        for key in keys {
            match &key.column.expr {
                Expr::Identifier(column) => columns.push(self.member_name(column)),
                // A prefix, as in `name(10)`. MySQL wants an expression in parentheses of its own.
                Expr::Function(prefix) if self.engine != Engine::Postgres => {
                    let column = self.unqualified(&prefix.name).unwrap_or_default();
                    let length = prefix.args.to_string().trim_matches(['(', ')']).parse();
                    prefixes.push((column.clone(), length.unwrap_or(u64::MAX)));
                    columns.push(column)
                }
                expression => {
                    computed = true;
                    columns.extend(self.columns_in(expression));
                }
            }
        }
        columns.extend(self.member_names(included));
        columns.extend(predicate.into_iter().flat_map(|expr| self.columns_in(expr)));
        NewIndex {
            name,
            kind,
            columns,
            computed,
            prefixes,
            hashed: false,
        }
    }

    fn foreign_key(
        &mut self,
        key: &ForeignKeyConstraint,
        validated: bool,
    ) -> Parsed<NewForeignKey> {
        let event = |action, cascading| match action? {
            ReferentialAction::Cascade => Some(cascading),
            ReferentialAction::SetNull | ReferentialAction::SetDefault => Some(Event::Update),
            ReferentialAction::Restrict | ReferentialAction::NoAction => None,
        };
        let enforced = key.characteristics.and_then(|traits| traits.enforced);
        Ok(NewForeignKey {
            name: key.name.as_ref().map(|name| self.member_name(name)),
            columns: self.member_names(&key.columns),
            parent: self.lower_name(&key.foreign_table)?,
            parent_columns: self.member_names(&key.referred_columns),
            validated: validated && enforced != Some(false),
            actions: KeyActions {
                on_delete: event(key.on_delete, Event::Delete),
                on_update: event(key.on_update, Event::Update),
            },
        })
    }

    fn check(&self, check: &CheckConstraint, validated: bool) -> NewCheck {
        let proven = |term: &Expr| match term {
            Expr::IsNotNull(operand) => match bare(operand) {
                Expr::Identifier(column) => Some(self.member_name(column)),
                _ => None,
            },
            _ => None,
        };
        NewCheck {
            name: check.name.as_ref().map(|name| self.member_name(name)),
            columns: self.columns_in(&*check.expr),
            proves_not_null: terms(&check.expr).into_iter().filter_map(proven).collect(),
            validated: validated && check.enforced != Some(false),
        }
    }
}
