//! A replica's channels, from `SHOW REPLICA STATUS`.

use super::appliers;
use crate::sample::{
    Applier, Channel, ChannelKind, Flavor, Gap, Outage, Position, Privilege, Receiver, Replication,
    Server, Session, Version,
};
use crate::source::mysql::Poll;
use crate::source::schedule::replication_pace::LatestReplication;
use crate::source::{Query, ReadErrorKind, Row, Sql, query};

const CHANNELS: Query = query!("mysql/poll/channels");
const FACTS: Query = query!("mysql/poll/replica_facts");
const GRANT: Query = query!("mysql/poll/replication_grant");

const STUCK_SECONDS: f64 = 2.0;
const CONNECTION_ERRORS: [u32; 4] = [2002, 2003, 2005, 2013];

#[derive(Default)]
pub struct Channels {
    latest: LatestReplication,
    keyless: appliers::KeylessTables,
    /// The privilege has been granted since this connection logged in.
    pub wants_new_login: bool,
}

impl Channels {
    pub(in crate::source::mysql) async fn record(
        &mut self,
        poll: &mut Poll<'_>,
    ) -> Result<(), Outage> {
        if self.latest.is_due(poll.target, &poll.sample) {
            let outcome = self.read(poll).await?;
            self.latest.keep(&poll.sample, outcome);
        }
        self.latest.record(&mut poll.sample);
        Ok(())
    }

    async fn read(&mut self, poll: &mut Poll<'_>) -> Result<Result<Replication, Gap>, Outage> {
        if poll.sample.sessions.iter().any(is_stuck_reading_status) {
            let remedy = "A replication thread holds its lock, as when its disk is full. The read is tried again once that statement ends.";
            return Ok(Err(Gap::new(
                "an earlier request for the replica's status has not been answered",
                remedy,
            )));
        }
        let words = Words::of(&poll.sample.server);
        let status = replica_status(&poll.sample.server);
        let mut results = poll.connection.read(&[FACTS, status]).await?;
        let (facts, rows) = match (results.rows(&FACTS), results.rows(&CHANNELS)) {
            (Ok(facts), Ok(rows)) => (facts, rows),
            (_, Err(error)) if error.kind == ReadErrorKind::Forbidden => {
                let privilege = privilege(&poll.sample.server);
                let grant = GRANT.bind(
                    "privilege",
                    Sql::mysql_literal(privilege.name_and_scope().0),
                );
                self.wants_new_login = poll
                    .connection
                    .read_one(grant)
                    .await?
                    .is_ok_and(|rows| !rows.is_empty());
                return Ok(Err(poll.capabilities.missing_grant(privilege)));
            }
            (Err(error), _) | (_, Err(error)) => return Ok(Err(error.into())),
        };
        let mut channels = Vec::from_iter(rows.iter().map(|row| {
            (
                words.channel(row),
                words.text(row, "replica_sql_running_state"),
            )
        }));
        // Group replication's own channels have no receiver, or run only during recovery.
        channels.retain(|(channel, _)| !channel.name.starts_with("group_replication_"));
        appliers::describe(poll, &mut channels, &mut self.keyless).await?;
        Ok(Ok(Replication {
            taken: poll.sample.taken,
            server_id: facts.first().get("server_id"),
            is_read_only: facts.first().is_true("is_read_only"),
            channels: channels.into_iter().map(|(channel, _)| channel).collect(),
            ..Replication::default()
        }))
    }
}

pub fn replica_status(server: &Server) -> Query {
    CHANNELS.bind("replicas", Sql::constant(Words::of(server).replicas()))
}

pub fn privilege(server: &Server) -> Privilege {
    match server.flavor {
        Flavor::MariaDb if server.version.is_at_least(10, 5) => Privilege::SlaveMonitor,
        _ => Privilege::ReplicationClient,
    }
}

/// The server puts no time limit on `SHOW`, so each further try would leave one more thread behind.
fn is_stuck_reading_status(session: &Session) -> bool {
    session.statement_seconds >= Some(STUCK_SECONDS)
        && session.statement.as_ref().is_some_and(|text| {
            text.mentions("show")
                && text.mentions("status")
                && ["replica", "slave", "slaves"]
                    .iter()
                    .any(|word| text.mentions(word))
        })
}

/// A binary log's number is the extension of its name.
pub fn position(file: &str, offset: &str) -> Option<Position> {
    Some(Position {
        file: file.rsplit_once('.')?.1.parse().ok()?,
        offset: offset.parse().ok()?,
    })
}

/// The table in `[Worker 1 failed ...; ]Could not execute Write_rows event on table shop.orders; ...`. It is taken
/// only from before the first place where a row's values can stand.
pub fn failed_table(message: &str) -> Option<String> {
    let clause = message
        .split("; ")
        .nth(usize::from(message.starts_with("Worker ")))?;
    let (_, table) = clause
        .strip_prefix("Could not execute ")?
        .split_once(" event on table ")?;
    Some(table.to_owned())
}

/// How a server spells the statement and its columns.
#[derive(Clone, Copy, PartialEq)]
enum Words {
    Replica,
    Slave,
    MariaDb,
}

impl Words {
    fn of(server: &Server) -> Self {
        match server.flavor {
            Flavor::MariaDb => Self::MariaDb,
            _ if server.version >= Version::parse("8.0.22") => Self::Replica,
            _ => Self::Slave,
        }
    }

    fn replicas(self) -> &'static str {
        match self {
            Self::Replica => "REPLICA",
            Self::Slave => "SLAVE",
            Self::MariaDb => "ALL SLAVES",
        }
    }

    /// `column` is MySQL 8's name.
    fn text<'a>(self, row: Row<'a>, column: &str) -> &'a str {
        match self {
            Self::Replica => row.text(column),
            Self::MariaDb if column == "channel_name" => row.text("connection_name"),
            _ => row.text(
                &column
                    .replace("replica", "slave")
                    .replace("source", "master"),
            ),
        }
    }

    fn channel(self, row: Row<'_>) -> Channel {
        let text = |column| self.text(row, column);
        let error = |column| {
            text(column)
                .parse::<u32>()
                .ok()
                .filter(|number| *number > 0)
        };
        let received = position(text("source_log_file"), text("read_source_log_pos"));
        let applied = position(text("relay_source_log_file"), text("exec_source_log_pos"));
        let age_seconds = text("seconds_behind_source").parse::<f64>().ok();
        let has_read_all = text("replica_sql_running_state").contains("has read all relay log");
        let applier = match text("replica_sql_running") {
            "Yes" if !text("sql_remaining_delay").is_empty() => Applier::Delaying,
            "Yes"
                if applied >= received
                    || has_read_all && age_seconds.is_none_or(|age| age == 0.0) =>
            {
                Applier::CaughtUp
            }
            "Yes" => Applier::Working,
            _ if error("last_sql_errno").is_some() => Applier::Failed,
            _ => Applier::Stopped,
        };
        let has_failed = applier == Applier::Failed;
        Channel {
            kind: ChannelKind::Binlog,
            has_recovery_target: !matches!(text("until_condition"), "" | "None"),
            name: text("channel_name").to_owned(),
            source_address: Some(format!("{}:{}", text("source_host"), text("source_port"))),
            source_id: text("source_server_id").parse().ok().filter(|id| *id > 0),
            receiver: match text("replica_io_running") {
                "Yes" => Receiver::Streaming,
                // The last failure to connect stays on show after STOP REPLICA.
                "No" if applier == Applier::Stopped
                    && error("last_io_errno")
                        .is_some_and(|number| CONNECTION_ERRORS.contains(&number)) =>
                {
                    Receiver::Stopped
                }
                "No" if error("last_io_errno").is_some() => Receiver::Failed,
                "No" => Receiver::Stopped,
                _ => Receiver::Connecting,
            },
            applier,
            received,
            applied: if applier == Applier::CaughtUp {
                received
            } else {
                applied
            },
            transaction_age_seconds: age_seconds,
            delay_seconds: text("sql_delay").parse().unwrap_or(0.0),
            error_number: error(if has_failed {
                "last_sql_errno"
            } else {
                "last_io_errno"
            }),
            error_table: failed_table(text("last_sql_error")).filter(|_| has_failed),
            ..Channel::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_value_is_never_taken_for_the_table() {
        let plain = "Could not execute Write_rows event on table shop.orders; Duplicate entry 'ann' for key 'name'";
        let worker = "Worker 1 failed executing transaction 'ANONYMOUS' at source log b.000001, end_log_pos 9; ";
        let statement = format!("Error 'Duplicate entry 'x; {plain}' for key 'note'' on query");
        for prefix in ["", worker] {
            assert_eq!(
                failed_table(&format!("{prefix}{plain}")).as_deref(),
                Some("shop.orders")
            );
            assert_eq!(failed_table(&format!("{prefix}{statement}")), None);
        }
    }
}
