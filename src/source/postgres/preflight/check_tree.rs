//! The parse tree of a `CHECK`, as `pg_constraint` prints it: `{KIND :field value :field {KIND ...}}`.

/// The numbers of the columns of which it says `IS NOT NULL`, alone or joined by `AND`.
pub(super) fn not_null_columns(tree: &str) -> Vec<&str> {
    let mut columns = Vec::new();
    // For each node that is open, whether it is an AND.
    let mut open = Vec::new();
    for (at, sign) in tree.match_indices(['{', '}']) {
        let node = &tree[at..];
        if sign == "}" {
            open.pop();
            continue;
        }
        if open.iter().all(|is_and| *is_and) {
            columns.extend(not_null_column(node));
        }
        open.push(node.starts_with("{BOOLEXPR :boolop and "));
    }
    columns
}

fn not_null_column(node: &str) -> Option<&str> {
    let (column, rest) = node.strip_prefix("{NULLTEST :arg {VAR ")?.split_once('}')?;
    let (_, number) = column.split_once(":varattno ")?;
    number
        .split(' ')
        .next()
        .filter(|_| rest.starts_with(" :nulltesttype 1 "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_and_passes_a_proof_on() {
        let test = |column, kind| {
            format!(
                "{{NULLTEST :arg {{VAR :varno 1 :varattno {column} :vartype 23}} :nulltesttype {kind} :location 4}}"
            )
        };
        let join = |word, a, b| format!("{{BOOLEXPR :boolop {word} :args ({a} {b}) :location 9}}");
        let either = join("or", test(3, 1), test(4, 1));
        assert_eq!(not_null_columns(&test(2, 1)), ["2"]);
        assert_eq!(
            not_null_columns(&join("and", either, join("and", test(5, 0), test(6, 1)))),
            ["6"]
        );
    }
}
