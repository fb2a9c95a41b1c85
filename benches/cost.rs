//! What dbtriage costs, beside Debian's exporters for the same servers. docs/performance.md has the method.
//!
//! `cargo bench --bench cost [-- peers|three|latency|fleet|throughput] [postgres_18|mysql_8_4]`.

#[path = "cost/fleet.rs"]
mod fleet;
#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "cost/latency.rs"]
mod latency;
#[path = "cost/peers.rs"]
mod peers;
#[path = "cost/throughput.rs"]
mod throughput;

use crate::harness::*;

const PARTS: [&str; 5] = ["peers", "three", "latency", "fleet", "throughput"];
const KINDS: [Kind; 2] = [Kind::Mysql84, Kind::Postgres18];

/// Those that the command line names, or all if it names none.
fn chosen<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> Vec<T> {
    let is_named = |one: &T| std::env::args().any(|word| word == name(*one));
    let named: Vec<T> = all.iter().copied().filter(is_named).collect();
    if named.is_empty() {
        all.to_vec()
    } else {
        named
    }
}

fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let kinds = chosen(&KINDS, Kind::name);
    block_on(async {
        for part in chosen(&PARTS, |part| part) {
            // Its row goes on with the table of `peers`.
            if part != "three" {
                println!();
            }
            match part {
                "peers" => peers::run(&kinds).await,
                "three" => peers::three_targets().await,
                "latency" => latency::run(&kinds).await,
                "fleet" => fleet::run(&kinds).await,
                _ => throughput::run(&kinds).await,
            }
        }
    });
}
