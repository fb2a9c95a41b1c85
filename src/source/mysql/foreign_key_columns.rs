//! Joins InnoDB's foreign keys to their columns.

use std::collections::HashMap;

use crate::source::{Row, Rows};

/// Each key with its columns in order, or with none if DDL came between the two reads.
///
/// From MariaDB 12.1 an `id` is unique only within its table, which the list of columns does not name. But both lists
/// come in the order of InnoDB's own id, so the nth key of a name has the nth run of columns of that name.
pub fn joined<'a>(keys: &'a Rows, columns: &'a Rows) -> Vec<(Row<'a>, Vec<Row<'a>>)> {
    let position = |column: &Row<'_>| column.get::<u32>("pos");
    let mut by_id: HashMap<&str, (Vec<Row<'a>>, Vec<Row<'a>>)> = HashMap::new();
    for key in keys.iter() {
        by_id.entry(key.text("id")).or_default().0.push(key);
    }
    for column in columns.iter() {
        by_id.entry(column.text("id")).or_default().1.push(column);
    }
    let mut joined = Vec::new();
    for key in keys.iter() {
        let (namesakes, mut columns) = by_id.remove(key.text("id")).unwrap_or_default();
        if namesakes.len() == 1 {
            columns.sort_by_key(position);
        }
        let runs = columns.chunk_by(|earlier, later| position(earlier) < position(later));
        let mut runs = Vec::from_iter(runs.map(<[_]>::to_vec));
        if runs.len() != namesakes.len() {
            runs = vec![Vec::new(); namesakes.len()];
        }
        joined.extend(namesakes.into_iter().zip(runs));
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written from MariaDB's description of the change, not captured from a server.
    #[test]
    fn keys_of_one_name_keep_their_own_columns() {
        let keys = Rows::from_table("id | child \n 1 | lines \n 2 | lines \n 1 | orders");
        let columns = "id | pos | name \n 1 | 0 | a \n 1 | 1 | b \n 2 | 0 | c";
        let spelt = |columns: &str| {
            let columns = Rows::from_table(columns);
            Vec::from_iter(joined(&keys, &columns).iter().map(|(key, columns)| {
                let names = String::from_iter(columns.iter().map(|column| column.text("name")));
                format!("{}({names})", key.text("child"))
            }))
        };
        assert_eq!(
            spelt(&format!("{columns} \n 1 | 0 | d")),
            ["lines(ab)", "orders(d)", "lines(c)"]
        );
        assert_eq!(spelt(columns), ["lines()", "orders()", "lines(c)"]);
    }
}
