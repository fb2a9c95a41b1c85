//! Whether a generated column's expression in a file is the one that MySQL's catalog shows in its own spelling.

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments};
use sqlparser::parser::Parser;

use super::parse::dialect;
use crate::sample::Engine;

/// Longer ones are taken to differ, which keeps their trees shallow.
const MAX_BYTES: usize = 1000;
/// MariaDB shows the first by the second name.
const SYNONYMS: [(&str, &str); 2] = [("upper", "ucase"), ("lower", "lcase")];

/// False if in doubt.
pub fn are_same(on_server: &str, in_file: &str) -> bool {
    let read = |sql: &str| {
        let parser = Parser::new(dialect(Engine::MySql));
        let mut parser = parser
            .try_with_sql(Some(sql).filter(|sql| sql.len() <= MAX_BYTES)?)
            .ok()?;
        Some(spelled(&parser.parse_expr().ok()?))
    };
    // MySQL 8 escapes the quotes of literals.
    let on_server = read(&on_server.replace(r"\'", "'"));
    on_server.is_some() && on_server == read(in_file)
}

fn spelled(expr: &Expr) -> String {
    match expr {
        Expr::Nested(inner) => spelled(inner),
        Expr::Prefixed { prefix, value } if prefix.value.starts_with("_utf8") => spelled(value),
        Expr::Identifier(name) => name.value.to_lowercase(),
        Expr::BinaryOp { left, op, right } => {
            format!("({} {op} {})", spelled(left), spelled(right))
        }
        Expr::Function(call) => {
            let FunctionArguments::List(list) = &call.args else {
                return expr.to_string();
            };
            let name = call.name.to_string().to_lowercase();
            let synonym = SYNONYMS.iter().find(|(_, shown)| *shown == name);
            let arguments = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => spelled(expr),
                other => other.to_string(),
            });
            let name = synonym.map_or(name.as_str(), |(name, _)| name);
            format!("{name}({})", Vec::from_iter(arguments).join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spelling_is_passed_over() {
        assert!(are_same("((`q` * 2) + 1)", "Q*2 + 1"));
        assert!(are_same(
            r"ucase(concat(`t`,_utf8mb4\'x\'))",
            "UPPER(CONCAT(t, 'x'))"
        ));
        assert!(!are_same("((`a` + `b`) * 2)", "a + b * 2"));
        assert!(!are_same("concat(`t`,'x')", "concat(t, 'X')"));
    }
}
