//! A made-up history of sessions, written into a state directory before a daemon starts on it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dbtriage::config::{Settings, Target};
use dbtriage::report::{ActiveSession, ActiveSessions, KeyedStatement, SessionClass};
use dbtriage::sample::{SessionId, StatementId};

use super::Folder;

/// An hour and a half of a shop with a bad deploy in it, and three minutes that were not observed.
pub async fn stage_a_past(state: &Folder, target: &str) {
    let settings = Arc::new(Settings {
        state_dir: Some(state.path().into()),
        ..Settings::default()
    });
    let target = Target {
        name: target.into(),
        ..Target::from_url("postgres://db", &settings).unwrap()
    };
    let history = dbtriage::activity::History::new(&settings);
    let (now, mut random) = (SystemTime::now(), fastrand::Rng::with_seed(3));
    for ago in (3..5400).rev().filter(|ago| !(2900..3080).contains(ago)) {
        let burn = if (900..1800).contains(&ago) { 7.5 } else { 0.0 };
        let mut sessions = Vec::new();
        for (mean, application, wait, text) in [
            (
                burn,
                "search",
                "running",
                "SELECT id, title FROM products WHERE lower(title) LIKE ? ORDER BY rank DESC LIMIT ?",
            ),
            (
                1.1,
                "storefront",
                "DataFileRead",
                "SELECT * FROM orders WHERE customer_id = ? ORDER BY placed_at DESC",
            ),
            (
                0.6,
                "checkout",
                "WALWrite",
                "INSERT INTO order_items (order_id, sku, quantity) VALUES (?, ...)",
            ),
            (
                0.35,
                "checkout",
                "running",
                "UPDATE stock SET reserved = reserved + ? WHERE sku = ?",
            ),
            (
                0.2,
                "reports",
                "DataFileRead",
                "SELECT date_trunc(?, placed_at), sum(total) FROM orders GROUP BY ?",
            ),
        ] {
            let statement = KeyedStatement {
                key: StatementId::of("shop", text),
                text: Some(text.into()),
            };
            let session = ActiveSession {
                id: SessionId::Connection(1),
                class: SessionClass::Client,
                is_stuck: false,
                statement: Some(Arc::new(statement)),
                wait: wait.into(),
                application: application.into(),
                user: "app".into(),
                database: "shop".into(),
                host: "10.0.1.7".into(),
                root_blocker: None,
            };
            sessions.extend(
                (0..20)
                    .filter(|_| random.f64() < mean / 20.0)
                    .map(|_| session.clone()),
            );
        }
        history.add_poll(
            &target,
            now - Duration::from_secs(ago),
            &ActiveSessions {
                sessions,
                ..Default::default()
            },
        );
    }
    history.close().await;
}
