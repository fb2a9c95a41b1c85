use std::collections::HashSet;

use dbtriage::diagnosis::locks::deadlock::Cause::{
    self, DuplicateKey, GapInsert, LockOrder, LockUpgrade, Unknown,
};
use dbtriage::diagnosis::locks::deadlock_cause::classify;
use dbtriage::sample::deadlock_report::DeadlockReport;
use dbtriage::source::mysql::deadlock_report::parse;
use dbtriage::sql_text::TextPolicy;
use fastrand::Rng;

const SERVERS: [&str; 5] = ["5.7", "8.0", "8.4", "9.6", "MariaDB"];
const KINDS: [(&str, Cause, Option<Cause>, &str); 10] = [
    ("gap", GapInsert, None, "shop.users"),
    ("gap-supremum", GapInsert, None, "shop.users"),
    ("gap-share", DuplicateKey, Some(GapInsert), "shop.users"),
    ("dupkey", DuplicateKey, Some(GapInsert), "shop.users"),
    ("fk-upgrade", LockUpgrade, None, "shop.users"),
    ("share-upgrade", LockUpgrade, None, "shop.accounts"),
    ("order", LockOrder, None, "shop.accounts"),
    ("three", LockOrder, None, "shop.accounts"),
    ("long", LockOrder, None, "shop.accounts"),
    ("binary", LockOrder, None, "shop.accounts"),
];

const HEAD: &str = "=====\n2026-01-01 00:00:00 0x1 INNODB MONITOR OUTPUT\n=====\n";
const FOREIGN_KEY_ERROR: &str = "-----\nLATEST FOREIGN KEY ERROR\n-----\n";
const TAIL: &str = "------------\nTRANSACTIONS\n------------\nTrx id counter 1400\n";

fn fixture(name: &str) -> String {
    let path = format!(
        "{}/tests/fixtures/deadlocks/{name}.txt",
        env!("CARGO_MANIFEST_DIR")
    );
    std::fs::read_to_string(path).unwrap()
}

fn all_fixtures() -> impl Iterator<Item = String> {
    SERVERS
        .iter()
        .flat_map(|server| KINDS.map(|(kind, ..)| fixture(&format!("{server}-{kind}"))))
}

/// All that the most permissive settings could ever show of a report.
fn everything_shown(report: &DeadlockReport) -> String {
    let statements: Vec<_> = report
        .parties
        .iter()
        .filter_map(|party| party.statement.as_ref()?.shown(TextPolicy::Full))
        .collect();
    format!("{report:?} {:?} {statements:?}", classify(report))
}

#[track_caller]
fn assert_no_row_data(text: &str) {
    let shown = parse(text)
        .as_ref()
        .map(everything_shown)
        .unwrap_or_default();
    for row_data in ["m@example", "6d406578", "8000000", "e5b1b1", "supremum"] {
        assert!(!shown.contains(row_data), "{text}\ngave {shown}");
    }
}

#[test]
fn every_captured_report_gives_its_parties_victim_and_cause() {
    for server in SERVERS {
        for (kind, cause, alternative, table) in KINDS {
            let name = format!("{server}-{kind}");
            let text = fixture(&name);
            let report = parse(&text).expect(&name);

            let printed_ids: Vec<Option<u64>> = text
                .split(" thread id ")
                .skip(1)
                .map(|rest| rest.split(',').next()?.parse().ok())
                .collect();
            let ids: Vec<_> = report
                .parties
                .iter()
                .map(|party| party.connection_id)
                .collect();
            assert_eq!(ids, printed_ids, "{name}");
            assert_eq!(
                ids.len(),
                if kind == "three" && server != "5.7" {
                    3
                } else {
                    2
                },
                "{name}"
            );

            let victim = match (server, kind) {
                ("MariaDB", "three") => 2,
                ("MariaDB", _) => 0,
                _ => 1,
            };
            for (position, party) in report.parties.iter().enumerate() {
                assert_eq!(party.rolled_back, position == victim, "{name}");
                assert_eq!(party.user.as_deref(), Some("app"), "{name}");
                assert_eq!(party.host.as_deref(), Some("localhost"), "{name}");
                assert!(
                    party.active_seconds.is_some() && party.statement.is_some(),
                    "{name}"
                );
                assert_eq!(party.waits_for.as_ref().unwrap().table, table, "{name}");
                let holds_are_printed = server != "5.7" || position > 0;
                assert_eq!(party.holds.len(), usize::from(holds_are_printed), "{name}");
            }

            let found = classify(&report);
            assert_eq!(
                (found.cause, found.alternative),
                (cause, alternative),
                "{name}"
            );
            assert_eq!(found.table.as_deref(), Some(table), "{name}");
            assert!(found.explanation.contains(table), "{name}");
        }
    }
}

#[test]
fn locks_and_statements_read_well() {
    for name in ["8.4-gap", "MariaDB-gap-supremum"] {
        let party = parse(&fixture(name)).unwrap().parties.remove(0);
        assert_eq!(
            party.holds[0].to_string(),
            "exclusive gap lock on shop.users, index uq_email"
        );
        assert_eq!(
            party.waits_for.unwrap().to_string(),
            "insert-intention lock on shop.users, index uq_email"
        );
        assert_eq!(
            party.statement.unwrap().masked(),
            "INSERT INTO users(email,name) VALUES(?, ...)"
        );
    }
}

#[test]
fn the_fingerprint_follows_the_deadlock_not_the_text_around_it() {
    let mut fingerprints = HashSet::new();
    for text in all_fixtures() {
        let report = parse(&text).unwrap();
        assert!(fingerprints.insert(report.fingerprint));
        for before in ["", FOREIGN_KEY_ERROR] {
            assert_eq!(
                parse(&format!("{HEAD}{before}{text}{TAIL}")).as_ref(),
                Some(&report)
            );
        }
        assert_eq!(parse(&text.replace('\n', "\r\n")), Some(report));
    }
    let same_second = fixture("8.4-gap").replace("query id 29", "query id 30");
    assert!(fingerprints.insert(parse(&same_second).unwrap().fingerprint));
    assert_eq!(parse(&format!("{HEAD}{TAIL}")), None);
}

#[test]
fn the_shape_ignores_ids_literals_and_party_order() {
    let shape = |text: &str| classify(&parse(text).unwrap()).shape;
    for (kind, ..) in KINDS {
        let shapes: HashSet<_> = SERVERS
            .iter()
            .map(|s| shape(&fixture(&format!("{s}-{kind}"))))
            .collect();
        assert_eq!(shapes.len(), 1, "{kind}");
    }
    assert_eq!(
        shape(&fixture("8.4-gap")),
        shape(&fixture("8.4-gap-supremum"))
    );
    assert_ne!(shape(&fixture("8.4-gap")), shape(&fixture("8.4-dupkey")));

    let order = fixture("8.4-order");
    assert_ne!(
        shape(&order),
        shape(&order.replace("`accounts`", "`carts`"))
    );
    let mut mixed =
        parse(&order.replacen("UPDATE accounts SET", "DELETE FROM accounts WHERE", 1)).unwrap();
    let before = classify(&mixed).shape;
    mixed.parties.reverse();
    assert_eq!(classify(&mixed).shape, before);
    assert_ne!(shape(&order), before);
}

#[test]
fn other_spellings_of_clients_and_tables_are_read() {
    let first_party = |from: &str, to: &str| {
        parse(&fixture("8.4-gap").replace(from, to))
            .unwrap()
            .parties
            .remove(0)
    };
    for (client, host, user) in [
        ("localhost app update", Some("localhost"), Some("app")),
        ("10.0.0.5 app update", Some("10.0.0.5"), Some("app")),
        ("web1 fd00::5 app update", Some("web1"), Some("app")),
        ("Applying batch of row changes (write)", None, None),
    ] {
        let party = first_party("localhost 127.0.0.1 app update", client);
        assert_eq!((party.host.as_deref(), party.user.as_deref()), (host, user));
    }
    for (printed, table) in [
        ("`shop`.`users` /* Partition `p1` */", "shop.users"),
        (r#""shop"."users""#, "shop.users"),
        ("`my shop`.`a``b`", "my shop.a`b"),
    ] {
        assert_eq!(
            first_party("`shop`.`users`", printed)
                .waits_for
                .unwrap()
                .table,
            table
        );
    }
}

#[test]
fn a_wait_for_a_table_lock_has_no_known_cause() {
    let text = fixture("8.4-order");
    let wait = text
        .lines()
        .find(|line| line.ends_with(" waiting"))
        .unwrap();
    let id = wait
        .split(" trx id ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let table_lock =
        format!("TABLE LOCK table `shop`.`log` trx id {id} lock mode AUTO-INC waiting");
    let report = parse(&text.replace(wait, &table_lock)).unwrap();
    let wanted = report.parties[0].waits_for.as_ref().unwrap();
    assert_eq!(wanted.to_string(), "auto-increment table lock on shop.log");
    assert_eq!(classify(&report).cause, Unknown);
}

#[test]
fn an_insert_that_waits_to_check_a_key_is_a_duplicate() {
    let text = fixture("8.4-gap").replacen(
        "lock_mode X locks gap before rec insert intention waiting",
        "lock mode S waiting",
        1,
    );
    let found = classify(&parse(&text).unwrap());
    assert_eq!((found.cause, found.alternative), (DuplicateKey, None));
}

/// A report in which every name and statement is marked as forged.
fn forgery(name: &str) -> String {
    ["shop", "users", "accounts", "uq_email", "PRIMARY", "app"]
        .iter()
        .fold(fixture(name), |text, word| text.replace(word, "forged"))
        .replace('\'', "")
}

#[test]
fn a_report_inside_a_literal_is_not_taken_for_the_real_one() {
    for server in SERVERS {
        let name = format!("{server}-gap");
        let real = fixture(&name);
        // The second forgery even has the right transaction ids.
        for (forged, readable) in [(format!("{server}-order"), true), (name, false)] {
            let literal = format!("\n{}{TAIL}", forgery(&forged));
            for (at, _) in real.match_indices("New')") {
                for ending in ["')", ""] {
                    let text = format!("{}{literal}{ending}{}", &real[..at], &real[at + 5..]);
                    let report = parse(&format!("{HEAD}{text}{TAIL}")).unwrap();
                    let shown = everything_shown(&report);
                    assert!(!shown.contains("forged"), "{shown}");
                    assert_eq!(
                        classify(&report).cause,
                        if readable { GapInsert } else { Unknown }
                    );
                }
            }
        }
    }
}

#[test]
fn a_report_quoted_in_another_section_is_ignored() {
    let forged = forgery("8.4-order");
    for tail in ["", TAIL] {
        let statement = format!("INSERT INTO notes VALUES ('\n{forged}{tail}')\n");
        assert_eq!(parse(&format!("{HEAD}{TAIL}{statement}")), None);
        assert_eq!(
            parse(&format!("{HEAD}{FOREIGN_KEY_ERROR}{statement}{TAIL}")),
            None
        );
        let real = fixture("8.4-gap");
        assert_eq!(
            parse(&format!("{HEAD}{real}{TAIL}{statement}")),
            parse(&real)
        );
    }
}

#[test]
fn no_prefix_panics_or_leaks_a_row() {
    for text in all_fixtures() {
        let mut checked = None;
        for (cut, _) in text.char_indices() {
            let report = parse(&text[..cut]);
            if report != checked {
                assert_no_row_data(&text[..cut]);
                checked = report;
            }
        }
    }
}

#[test]
fn no_damage_panics_or_leaks_a_row() {
    let rng = &mut Rng::with_seed(1);
    let noise = [
        "\n",
        "\0",
        "'",
        "`",
        "é",
        "(0)",
        "99999999999999999999999",
        " trx id ",
        "*** ",
    ];
    for text in all_fixtures() {
        for _ in 0..100 {
            let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
            for _ in 0..rng.usize(1..5) {
                let (a, b) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
                let within = lines[a].floor_char_boundary(rng.usize(..=lines[a].len()));
                match rng.u8(..5) {
                    0 => drop(lines.remove(a)),
                    1 => lines.swap(a, b),
                    2 => lines.insert(a, lines[b].clone()),
                    3 => lines[a].truncate(within),
                    _ => lines[a].insert_str(within, noise[rng.usize(..noise.len())]),
                }
            }
            assert_no_row_data(&lines.join("\n"));
        }
    }
}
