//! A column as InnoDB's dictionary shows it.

use std::collections::HashMap;

use crate::sample::Flavor;
use crate::sample::schema::{Column, Generation};
use crate::source::Row;

// Bits of a column's `prtype`, above the server's type code.
const NOT_NULL: u64 = 1 << 8;
const UNSIGNED: u64 = 1 << 9;
const VIRTUAL: u64 = 1 << 13;
/// The `mtype` of integers, and so of `ENUM` and `SET`.
const INTEGER: u8 = 6;

/// Works back from how a column is stored to how it was declared.
pub(super) fn column(row: Row<'_>, collation: Option<(&str, u64)>) -> Column {
    let flags: u64 = row.get("prtype").unwrap_or(0);
    let (data_type, type_is_partial) = data_type(row, flags, collation).unwrap_or_default();
    let is_text = data_type.contains("char") || data_type.ends_with("text");
    Column {
        position: 0,
        data_type,
        type_is_partial,
        not_null: flags & NOT_NULL != 0,
        collation: collation
            .filter(|_| is_text)
            .map(|(name, _)| name.to_owned()),
        auto_increment: None,
        generated: (flags & VIRTUAL != 0).then_some(Generation {
            is_virtual: true,
            expression: None,
        }),
    }
}

/// Also whether only a part of it shows. A collation comes with the bytes of its longest character.
fn data_type(row: Row<'_>, flags: u64, collation: Option<(&str, u64)>) -> Option<(String, bool)> {
    let bytes: u64 = row.get("len")?;
    let is_binary = collation.is_some_and(|(name, _)| name == "binary");
    let length = collation.and_then(|(_, max_bytes)| bytes.checked_div(max_bytes));
    let integer = |name: &str| {
        format!(
            "{name}{}",
            if flags & UNSIGNED == 0 {
                ""
            } else {
                " unsigned"
            }
        )
    };
    // Two digits of fractional seconds share a byte, so only none and six are all but certain.
    let temporal = |name: &str, whole_bytes: u64| match bytes.saturating_sub(whole_bytes) {
        0 => (name.to_owned(), false),
        extra => (format!("{name}({})", extra * 2), extra != 3),
    };
    Some(match flags & 0xff {
        1 => (integer("tinyint"), false),
        2 => (integer("smallint"), false),
        9 => (integer("mediumint"), false),
        3 => (integer("int"), false),
        8 => (integer("bigint"), false),
        4 => ("float".to_owned(), false),
        5 => ("double".to_owned(), false),
        10 => ("date".to_owned(), false),
        13 => ("year".to_owned(), false),
        245 => ("json".to_owned(), false),
        7 => temporal("timestamp", 4),
        11 => temporal("time", 3),
        12 => temporal("datetime", 5),
        16 => ("bit".to_owned(), true),
        255 => ("geometry".to_owned(), true),
        246 => ("decimal".to_owned(), true),
        254 if row.get("mtype") == Some(INTEGER) => ("enum".to_owned(), true),
        254 => (
            format!("{}({})", if is_binary { "binary" } else { "char" }, length?),
            false,
        ),
        15 => (
            format!(
                "{}({})",
                if is_binary { "varbinary" } else { "varchar" },
                length?
            ),
            false,
        ),
        252 => {
            let size = *["tiny", "", "medium", "long"]
                .get(usize::try_from(bytes.checked_sub(9)?).ok()?)?;
            (
                format!("{size}{}", if is_binary { "blob" } else { "text" }),
                false,
            )
        }
        _ => return None,
    })
}

/// A virtual column has its place among all columns in the low half of `pos`. The others, in order, fill the gaps.
pub(super) fn positions(columns: &[Row<'_>]) -> Vec<usize> {
    let pos = |row: &Row<'_>| row.get::<usize>("pos").unwrap_or(0);
    let (virtuals, mut stored): (Vec<_>, Vec<_>) =
        columns.iter().map(pos).partition(|pos| *pos > 0xffff);
    stored.sort_unstable();
    let gaps = (0..).filter(|place| virtuals.iter().all(|pos| pos & 0xffff != *place));
    let places: HashMap<usize, usize> = stored.into_iter().zip(gaps).collect();
    let place = |pos| places.get(&pos).copied().unwrap_or(pos & 0xffff);
    columns.iter().map(pos).map(place).collect()
}

/// MariaDB keeps JSON as a `LONGTEXT` with a check.
pub(super) fn may_be_json(flavor: Flavor, column: &Column) -> bool {
    flavor == Flavor::MariaDb
        && column.data_type == "longtext"
        && column.collation.as_deref() == Some("utf8mb4_bin")
}
