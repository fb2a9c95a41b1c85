//! Random `ALTER TABLE` statements on random tables, with the server as the judge of each verdict.
//!
//! `DBTRIAGE_PREFLIGHT_ALTERS=2000 tests/run preflight::generated --nocapture` gives the figures in docs/performance.md, and
//! `DBTRIAGE_PREFLIGHT_SEED` draws others.

mod generator;
mod mysql_grammar;
mod postgres_grammar;

use fastrand::Rng;

use self::generator::Table;
use super::postgres_forms::{self, Effect};
use super::*;

const USUAL_ALTERS: u64 = 36;
/// One run of preflight takes a statement for each.
const TABLES_AT_ONCE: usize = 18;
/// MySQL's errors for an `ALGORITHM` or a `LOCK` that it cannot keep to.
const REFUSALS: [&str; 3] = ["1845", "1846", "4092"];

#[derive(Default)]
struct Tally {
    alters: usize,
    harmful: usize,
    wrongly_safe: Vec<String>,
    false_alarms: Vec<String>,
    without_verdict: Vec<String>,
}

struct Judgement {
    stops_writes: bool,
    /// On PostgreSQL, the tables on which it took a lock that stops writes.
    locked: Vec<String>,
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().expect(name))
}

drill!(the_server_agrees_with_each_verdict, all);
async fn the_server_agrees_with_each_verdict(server: &Server) {
    let grammar = server.pick(postgres_grammar::GRAMMAR, mysql_grammar::GRAMMAR);
    let (seed, wanted) = (
        setting("DBTRIAGE_PREFLIGHT_SEED", 1),
        setting("DBTRIAGE_PREFLIGHT_ALTERS", USUAL_ALTERS) as usize,
    );
    let mut rng = Rng::with_seed(seed);
    let mut session = server.session("migration").await;
    session.run(grammar.setup).await;

    let (mut tally, mut tables, mut made) = (Tally::default(), Vec::new(), 0);
    while tally.alters < wanted {
        while tables.len() < TABLES_AT_ONCE.min(wanted - tally.alters) {
            made += 1;
            assert!(
                made < 20 * wanted.max(50),
                "the server takes next to none of the tables"
            );
            let table = grammar.table(&mut rng, &format!("t{made}"));
            match session.try_run(&table.sql).await {
                Ok(_) => tables.push(table),
                Err(_) => remove(&mut session, &table).await,
            }
        }
        let clauses = Vec::from_iter(tables.iter().map(|table| grammar.clauses(&mut rng, table)));
        let alters = tables.iter().zip(&clauses).map(|(table, clauses)| {
            format!(
                "ALTER TABLE {} {clauses}; -- dbtriage: allow no_verdict\n",
                table.name
            )
        });
        let verdict = verdict(
            server,
            &String::from_iter(alters),
            &["--allow", "no_lock_timeout"],
        )
        .await;
        assert_eq!(each(&verdict, "statements").len(), tables.len());

        let cases = std::mem::take(&mut tables).into_iter().zip(clauses);
        for ((table, clauses), statement) in cases.zip(each(&verdict, "statements")) {
            let judgement = if server.kind().is_postgres() {
                judge_on_postgres(&mut session, &table.name, &clauses).await
            } else {
                judge_on_mysql(&mut session, &table.name, &clauses).await
            };
            // A statement that is wrong in itself leaves the table as it was, for another.
            let Some(judgement) = judgement else {
                tables.push(table);
                continue;
            };
            tally.count(
                &judgement,
                statement,
                format!("{}\n    on {}", clauses, table.sql),
            );
            remove(&mut session, &table).await;
        }
    }

    let Tally {
        alters,
        harmful,
        wrongly_safe,
        false_alarms,
        without_verdict,
    } = &tally;
    let summary = format!(
        "{}, seed {seed}: {alters} ALTERs, of which {harmful} stop writes; {} wrongly safe, {} false alarms, {} without a verdict",
        server.kind().name(),
        wrongly_safe.len(),
        false_alarms.len(),
        without_verdict.len()
    );
    println!("{summary}");
    assert!(0 < *harmful && harmful < alters, "{summary}");
    assert!(
        wrongly_safe.is_empty(),
        "{summary}\n{}",
        wrongly_safe.join("\n")
    );
    // In a few dozen, a single one is more than 2%.
    for misses in [false_alarms, without_verdict] {
        assert!(
            misses.len() * 50 < *alters.max(&100),
            "{summary}\n{}",
            misses.join("\n")
        );
    }
}

impl Tally {
    fn count(&mut self, judgement: &Judgement, statement: &Value, case: String) {
        let rules =
            Vec::from_iter(each(statement, "violations").map(|violation| text(violation, "rule")));
        let is_alarm = rules.contains(&"blocks_writes") || rules.contains(&"refused_by_server");
        let stopping = each(statement, "locks").filter(|lock| lock["blocks_writes"] == true);
        let predicted = Vec::from_iter(stopping.map(table));
        // An old holder of such a lock would go unseen.
        let misses_lock = judgement
            .locked
            .iter()
            .any(|table| !predicted.contains(table));
        self.alters += 1;
        self.harmful += usize::from(judgement.stops_writes);
        if rules.contains(&"no_verdict") {
            self.without_verdict.push(case);
        } else if judgement.stops_writes && !is_alarm || misses_lock {
            self.wrongly_safe.push(case);
        } else if is_alarm && !judgement.stops_writes {
            self.false_alarms.push(case);
        }
    }
}

async fn remove(session: &mut Session, table: &Table) {
    let name = &table.name;
    session
        .run(&format!(
            "DROP TABLE IF EXISTS {name}_child, {name}, {name}_renamed CASCADE"
        ))
        .await;
}

/// By the locks that it holds while it scans or rewrites any table.
async fn judge_on_postgres(session: &mut Session, table: &str, clauses: &str) -> Option<Judgement> {
    let alter = format!("ALTER TABLE {table} {clauses}");
    let Effect { locks, work } = postgres_forms::try_observed(session, &alter).await.ok()?;
    let stopping = locks
        .into_iter()
        .filter(|(_, mode)| postgres_forms::MODES[4..].contains(mode));
    let locked = Vec::from_iter(stopping.map(|(table, _)| table));
    Some(Judgement {
        stops_writes: !locked.is_empty() && !work.is_empty(),
        locked,
    })
}

/// By the first of these that it accepts. Left to itself, the server picks in the same order.
async fn judge_on_mysql(session: &mut Session, table: &str, clauses: &str) -> Option<Judgement> {
    let can_be_instant = session.kind() != Kind::Mysql57 && !clauses.contains("ALGORITHM");
    let pins = ["ALGORITHM=INSTANT,", "ALGORITHM=INPLACE, LOCK=NONE,", ""];
    for pin in &pins[usize::from(!can_be_instant)..] {
        match session
            .try_run(&format!(
                "ALTER TABLE {table} {pin} {clauses}; SELECT ROW_COUNT()"
            ))
            .await
        {
            Ok(copied) => {
                return Some(Judgement {
                    // MariaDB can copy a partitioned table in spite of ALGORITHM=INSTANT.
                    stops_writes: pin.is_empty() || copied[0][0] != "0",
                    locked: Vec::new(),
                });
            }
            Err(error) if REFUSALS.contains(&error.code.as_str()) => {}
            Err(_) => break,
        }
    }
    None
}
