//! Who holds or awaits a lock on any relation of the connected database.

use std::collections::BTreeMap;

use crate::config::Target;
use crate::sample::schema::{HeldLock, Holder, Holdings};
use crate::sample::{LockMode, SessionKind};
use crate::source::postgres::SERVER;
use crate::source::postgres::facts::sees_all_sessions;
use crate::source::postgres::sessions::reader::{SessionReader, Texts};
use crate::source::{Connection, InspectionError, Query, query};

const TABLE_HOLDERS: Query = query!("postgres/preflight/table_holders");

pub async fn read(
    connection: &mut Connection,
    target: &Target,
) -> Result<Holdings, InspectionError> {
    let mut sessions = SessionReader::default();
    let mut batch = vec![SERVER, TABLE_HOLDERS];
    batch.extend(sessions.queries(
        target,
        Texts {
            of_the_busy: true,
            pids: Vec::new(),
        },
    ));
    let mut results = connection.read(&batch).await?;
    sees_all_sessions(results.rows(&SERVER)?.first()).map_err(InspectionError::Blind)?;
    let backends =
        (sessions.finish(connection, target, &mut results, &mut Default::default())).await??;
    let mut holders = BTreeMap::new();
    for row in results.rows(&TABLE_HOLDERS)?.iter() {
        let id = row
            .get("pid")
            .map(|pid| backends.session_of(pid))
            .or_else(|| backends.prepared(row.get("xid")?).cloned());
        let session = id
            .and_then(|id| backends.sessions.get(&id))
            .filter(|session| session.kind != SessionKind::Monitor);
        let (Some(session), Some(mode)) = (session, row.get("mode")) else {
            continue;
        };
        let holder = || Holder {
            session: session.clone(),
            locks: Vec::new(),
            yields: row.is_true("yields"),
        };
        let lock = HeldLock::Table {
            table: row.text("relation").to_owned(),
            mode: LockMode::Postgres(mode),
            granted: row.is_true("granted"),
        };
        holders
            .entry(&session.id)
            .or_insert_with(holder)
            .locks
            .push(lock);
    }
    Ok(Holdings {
        holders: holders.into_values().collect(),
        unseen: None,
    })
}
