//! The usual exporters' reads, for any engine.

use super::layout::{Read, SERVER_LABEL};
use super::{MAX_ROWS, mysql, pairs, pgbouncer, postgres, tables};
use crate::config::Target;
use crate::sample::{Engine, Family, Labels};
use crate::source::Rows;

pub(super) fn reads(engine: Engine) -> &'static [Read] {
    match engine {
        Engine::Postgres => postgres::READS,
        Engine::MySql => mysql::READS,
        Engine::PgBouncer => pgbouncer::READS,
    }
}

/// The families, and how many rows were left out.
pub(super) fn convert(read: &Read, mut rows: Rows, target: &Target) -> (Vec<Family>, u64) {
    let (engine, address) = (target.url.engine, target.url.default_name());
    // A query with a limit says how many rows it would have had.
    let total = (rows.first().get_if_present("rows_total")).unwrap_or(rows.iter().len());
    rows.truncate(MAX_ROWS);
    let left_out = total.saturating_sub(rows.iter().len()) as u64;

    let shared = match engine {
        Engine::Postgres => [(SERVER_LABEL.into(), address.as_str().into())].into(),
        _ => Labels::default(),
    };
    let mut families = match read.rules {
        [] => Vec::new(),
        rules => pairs::convert(rules, &rows, &shared),
    };
    for table in read.tables {
        let converted = tables::convert(table, &rows, &address, None, usize::MAX);
        families.extend(converted.unwrap_or_default().families);
    }
    for info in read.infos {
        if families.iter().all(|family| family.name != info.metric) {
            families.extend(pairs::info(info, &rows));
        }
    }
    if engine == Engine::MySql {
        mysql::add_older_names(&mut families);
    }
    families.shrink_to_fit();
    (families, left_out)
}
