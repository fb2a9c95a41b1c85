//! Foreign keys, looked up on the slow connection while a large transaction blocks a row.

use std::sync::Arc;

use tokio::time::Instant;

use crate::sample::{Collector, ForeignKey, Layer, Sessions};
use crate::source::mysql::{Poll, innodb_table};
use crate::source::schedule::background_lookup::{BackgroundLookup, TIMEOUT};
use crate::source::{Query, ReadError, Rows, SlowConnection, query};

const FOREIGN_KEYS: Query = query!("mysql/slow/foreign_keys");

/// A smaller transaction is no bulk write, whatever its keys.
const MANY_ROWS: u64 = 200;

pub struct ForeignKeys {
    slow_connection: Arc<SlowConnection>,
    lookup: BackgroundLookup<Result<Rows, ReadError>>,
    asked_at: Option<Instant>,
    known: Result<Arc<[ForeignKey]>, ReadError>,
}

impl ForeignKeys {
    pub fn new(slow_connection: Arc<SlowConnection>) -> Self {
        Self {
            slow_connection,
            lookup: BackgroundLookup::default(),
            asked_at: None,
            known: Ok(Arc::default()),
        }
    }

    pub async fn record(&mut self, poll: &mut Poll<'_>, sessions: &Sessions) {
        let is_large = |id| {
            sessions
                .get(id)
                .and_then(|session| session.transaction.as_ref()?.rows_modified)
                .is_some_and(|rows| rows >= MANY_ROWS)
        };
        let row_waits = poll
            .sample
            .waits
            .iter()
            .filter(|wait| wait.layer == Layer::Row);
        if !poll.target.collects(Collector::Catalog)
            || !row_waits
                .flat_map(|wait| &wait.blockers)
                .any(|blocker| is_large(&blocker.id))
        {
            return;
        }
        let mut reply = self.lookup.result();
        if self
            .asked_at
            .is_none_or(|asked_at| asked_at.elapsed() >= poll.target.settings.slow_interval)
            && !self.lookup.is_under_way()
        {
            self.asked_at = Some(Instant::now());
            let table = innodb_table(poll.capabilities.is_legacy(), "foreign");
            let query = FOREIGN_KEYS.bind("table", table);
            let (connection, server) = (
                Arc::clone(&self.slow_connection),
                poll.sample.server.clone(),
            );
            self.lookup.start(async move {
                connection
                    .to(&connection.target(), &server)
                    .read_one(query)
                    .await
            });
            reply = self.lookup.result_within(TIMEOUT).await.or(reply);
        }
        if let Some(reply) = reply {
            let key = |row: crate::source::Row<'_>| ForeignKey {
                child: table_name(row.text("child")),
                parent: table_name(row.text("parent")),
            };
            self.known = reply.map(|rows| rows.iter().map(key).collect());
        }
        poll.sample.foreign_keys = poll
            .record(Collector::Catalog, self.known.clone())
            .unwrap_or_default();
    }
}

/// InnoDB's `my@002dshop/orders` as `my-shop.orders`.
pub fn table_name(path: &str) -> String {
    let path = path.replacen('/', ".", 1);
    let mut pieces = path.split('@');
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece.split_at_checked(4).and_then(|(code, rest)| {
            Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))
        });
        let (first, rest) = decoded.unwrap_or(('@', piece));
        name.push(first);
        name.push_str(rest);
    }
    name
}
