//! SQL that a file holds as text, to be prepared and executed. Each text that it could be is taken to run.

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Query,
    SelectItem, SetExpr, Statement, Value,
};
use sqlparser::tokenizer::Token;

use super::names::bare;
use super::reader::{Parsed, Reader, is_word, refuse};
use super::split;
use crate::preflight::command::{Block, BlockKind, Command};
use crate::sample::Engine;

const BUILT_AT_RUN_TIME: &str = "its SQL is built at run time, so preflight cannot see it";
/// For one variable. Joining choices multiplies them.
const MAX_TEXTS: usize = 64;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Those that a variable may hold; `None` if one of them is built at run time.
pub type Texts = Option<Vec<String>>;

impl Reader<'_> {
    /// After `PREPARE`.
    pub fn prepare(&mut self) -> Parsed<Vec<Command>> {
        let name = self.identifier()?;
        // Where the lack of a verdict is waived here, `EXECUTE` needs no second waiver.
        let earlier = self.context.prepared.insert(name.clone(), Vec::new());
        let mut blocks = if self.engine == Engine::Postgres {
            self.expect("[()] AS")?;
            if !self.sees("SELECT|WITH|VALUES|INSERT|UPDATE|DELETE|MERGE") {
                return self.expected("a query or a data statement");
            }
            let commands = self.standard_statement()?.into();
            let kind = BlockKind::Plain;
            vec![Block { kind, commands }]
        } else {
            self.expect("FROM")?;
            self.dynamic_sql()?
        };
        // In a block this statement may be passed over.
        if let Some(earlier) = earlier.filter(|_| self.context.depth > 0) {
            blocks.splice(..0, earlier);
        }
        self.context.prepared.insert(name, blocks);
        Ok(Vec::new())
    }

    /// After `EXECUTE`.
    pub fn execute(&mut self) -> Parsed<Vec<Command>> {
        let in_plpgsql = self.engine == Engine::Postgres && self.context.depth > 0;
        let mut blocks = if in_plpgsql || self.eat("IMMEDIATE") {
            self.dynamic_sql()?
        } else {
            let name = self.identifier()?;
            match self.context.prepared.get(&name) {
                Some(blocks) => blocks.clone(),
                None => return refuse(format!("this file does not prepare {name}")),
            }
        };
        if self.sees("USING|(") {
            self.skip_rest()?;
        }
        if let [first, others @ ..] = blocks.as_mut_slice()
            && !others.is_empty()
        {
            first.kind = BlockKind::Branch;
            others
                .iter_mut()
                .for_each(|other| other.kind = BlockKind::Otherwise);
        }
        Ok(blocks.into_iter().map(Command::Block).collect())
    }

    fn dynamic_sql(&mut self) -> Parsed<Vec<Block>> {
        let expr = self.parser.parse_expr()?;
        // A later line of the loop could have changed the variable.
        let may_be_stale = self.context.loops > 0 && !matches!(expr, Expr::Value(_));
        let texts = match &expr {
            Expr::Identifier(name) if !may_be_stale => self.texts_in(&self.member_name(name)),
            other => self.texts_of(other),
        };
        let Some(texts) = texts else {
            return refuse(BUILT_AT_RUN_TIME);
        };
        let kind = BlockKind::Plain;
        let block = |text: &String| {
            let commands = match split::statements(self.engine, text) {
                Ok(pieces) => self.block(pieces),
                Err(error) => return refuse(format!("in the text that it runs, {error}")),
            };
            Ok(Block { kind, commands })
        };
        texts.iter().map(block).collect()
    }

    /// `value` is `None` if it is not known.
    pub fn assign(&mut self, name: &str, value: Option<&Expr>) {
        // A routine's parameter comes with a text of its own.
        let is_declared = name.starts_with('@') || self.context.variables.contains(name);
        let texts = value
            .filter(|_| is_declared)
            .and_then(|value| self.texts_of(value));
        // In a block the assignment may be passed over.
        let earlier = self
            .context
            .texts
            .remove(name)
            .filter(|_| self.context.depth > 0);
        self.hold(name, texts, earlier);
    }

    /// The variable has one of `texts`, or still what it had `earlier`.
    fn hold(&mut self, name: &str, texts: Texts, earlier: Option<Texts>) {
        let texts = match earlier {
            Some(earlier) => earlier
                .zip(texts)
                .and_then(|(a, b)| limited([a, b].concat())),
            None => texts,
        };
        self.context.texts.insert(name.to_owned(), texts);
    }

    /// MySQL's `SELECT`, which can fill variables.
    pub fn mysql_select(&mut self) -> Parsed<Vec<Command>> {
        let mut before = self.context.texts.clone();
        self.forget_texts();
        let (tokens, variables) = self.without_into();
        let statement = {
            let mut query = self.nested(tokens);
            let statement = query.parser.parse_statement()?;
            query.end().map(|()| statement)?
        };
        if let (Statement::Query(query), [variable]) = (&statement, variables.as_slice()) {
            let texts = self.texts_of(&Expr::Subquery(query.clone()));
            let may_stay = self.context.depth > 0 || !self.always_gives_a_row(query);
            self.hold(
                variable,
                texts,
                before.remove(variable).filter(|_| may_stay),
            );
        }
        self.data_statement(&statement)
    }

    /// Without a row, `INTO` leaves its variable as it was.
    fn always_gives_a_row(&mut self, query: &Query) -> bool {
        let SetExpr::Select(select) = &*query.body else {
            return false;
        };
        let is_grouped =
            !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let has_subquery = !self
            .tables_in(&select.projection)
            .is_ok_and(|tables| tables.is_empty());
        let counts = !has_subquery
            && self
                .calls_in(&select.projection)
                .iter()
                .any(|call| call == "count");
        let is_bare = select.from.is_empty() && select.selection.is_none();
        (is_bare || counts) && !is_grouped && select.having.is_none()
    }

    /// Before a statement is read: forgets the variables that it may fill from a query or a procedure.
    pub fn forget_texts(&mut self) {
        if self.sees("CALL") {
            self.context
                .texts
                .values_mut()
                .for_each(|texts| *texts = None);
        }
        let mut after_into = false;
        for ahead in 0.. {
            let token = self.token(ahead);
            after_into |= is_word(token, "INTO");
            match token {
                Token::EOF => break,
                Token::Word(word)
                    if word.value.starts_with('@')
                        && (after_into
                            || *self.token(ahead + 1) == Token::Assignment
                                && !(ahead == 1 && self.sees("SET"))) =>
                {
                    let name = word.value.to_lowercase();
                    self.context.texts.insert(name, None);
                }
                _ => {}
            }
        }
    }

    fn texts_in(&self, variable: &str) -> Option<Vec<String>> {
        self.context.texts.get(variable)?.clone()
    }

    /// Every text that `expr` can give, if the file spells them all out.
    fn texts_of(&self, expr: &Expr) -> Option<Vec<String>> {
        match bare(expr) {
            Expr::Value(value) => Some(vec![match &value.value {
                Value::Number(digits, _) => digits.clone(),
                other => self.string(other)?,
            }]),
            Expr::Identifier(name) if self.context.depth == 0 => {
                self.texts_in(&self.member_name(name))
            }
            Expr::BinaryOp {
                left,
                op: BinaryOperator::StringConcat,
                right,
            } if self.engine == Engine::Postgres => self.joined(&[left, right]),
            Expr::Case {
                conditions,
                else_result,
                ..
            } => {
                let results = conditions.iter().map(|when| &when.result);
                self.any_of(&Vec::from_iter(results.chain(else_result.as_deref())))
            }
            Expr::Subquery(query) => match &*query.body {
                SetExpr::Select(select) => match select.projection.as_slice() {
                    [SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }] => {
                        self.texts_of(expr)
                    }
                    _ => None,
                },
                _ => None,
            },
            Expr::Function(call) => {
                let FunctionArguments::List(list) = &call.args else {
                    return None;
                };
                let arguments = list.args.iter().map(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
                    _ => None,
                });
                let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
                match self.unqualified(&call.name)?.as_str() {
                    "if" => self.any_of(arguments.get(1..)?),
                    "ifnull" | "coalesce" => self.any_of(&arguments),
                    "concat" => self.joined(&arguments),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn any_of(&self, choices: &[&Expr]) -> Option<Vec<String>> {
        choices.iter().try_fold(Vec::new(), |texts, choice| {
            limited([texts, self.texts_of(choice)?].concat())
        })
    }

    fn joined(&self, parts: &[&Expr]) -> Option<Vec<String>> {
        parts.iter().try_fold(vec![String::new()], |starts, part| {
            let ends = self.texts_of(part)?;
            let join = |start| ends.iter().map(move |end| format!("{start}{end}"));
            limited(starts.iter().flat_map(join).take(MAX_TEXTS + 1).collect())
        })
    }

    /// The text that a string literal stands for.
    pub fn string(&self, value: &Value) -> Option<String> {
        match value {
            Value::SingleQuotedString(text) if self.engine == Engine::Postgres => {
                Some(text.replace("''", "'"))
            }
            Value::SingleQuotedString(text) => Some(unescaped(text, '\'')),
            Value::EscapedStringLiteral(text) => Some(text.clone()),
            Value::DollarQuotedString(text) => Some(text.value.clone()),
            _ => None,
        }
    }
}

fn limited(texts: Vec<String>) -> Option<Vec<String>> {
    let bytes: usize = texts.iter().map(String::len).sum();
    (texts.len() <= MAX_TEXTS && bytes <= MAX_TEXT_BYTES).then_some(texts)
}

/// What stands between the quotes of a MySQL string, as the server reads it.
pub fn unescaped(text: &str, quote: char) -> String {
    let mut characters = text.chars();
    let mut plain = String::with_capacity(text.len());
    while let Some(character) = characters.next() {
        plain.extend(match character {
            '\\' => characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            }),
            _ if character == quote => characters.next(),
            _ => Some(character),
        });
    }
    plain
}
