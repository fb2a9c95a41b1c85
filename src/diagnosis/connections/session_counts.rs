//! Client sessions counted by who they are, with the oldest transaction of each.

use std::collections::BTreeMap;

use crate::diagnosis::Context;
use crate::diagnosis::label_budget::Labels;
use crate::report::{Client, Measures};
use crate::sample::{Collector, Session, SessionState};

/// Sessions that share database, user and application.
pub fn by_client<'a>(
    sessions: impl Iterator<Item = &'a Session>,
) -> impl Iterator<Item = (Client, Vec<&'a Session>)> {
    let mut groups: BTreeMap<(&str, &str, &str), Vec<&Session>> = BTreeMap::new();
    for session in sessions {
        let key = (&*session.database, &*session.user, &*session.application);
        groups.entry(key).or_default().push(session);
    }
    (groups.into_iter())
        .map(|((database, user, name), all)| (Client::new(database, user, name), all))
}

pub fn measure(context: &Context<'_>, out: &mut Measures, labels: &mut Labels) {
    let coverage = &context.sample.coverage;
    if !coverage.sees(Collector::Sessions) {
        return;
    }
    for (client, sessions) in by_client(context.sample.clients()) {
        let measures = out.clients.entry(labels.client(client)).or_default();
        for session in sessions {
            *measures.sessions.entry(session.state).or_default() += 1;
            if coverage.sees(Collector::Transactions) {
                let is_idle = session.state == SessionState::IdleInTransaction;
                let idle_seconds = session.idle_seconds.filter(|_| is_idle);
                let open_seconds = session.transaction_seconds();
                raise(&mut measures.idle_in_transaction_max_seconds, idle_seconds);
                raise(&mut measures.transaction_max_seconds, open_seconds);
            }
        }
    }
}

fn raise(max: &mut Option<f64>, seconds: Option<f64>) {
    *max = Some(max.unwrap_or(0.0).max(seconds.unwrap_or(0.0)));
}
