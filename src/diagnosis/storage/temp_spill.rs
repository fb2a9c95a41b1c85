//! `temp_spill`: a running statement has filled temporary files.

use crate::config::Threshold;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Engine, Session, SessionId, SessionState};
use crate::sql_text::Verb;

const TEMP_FILE_BYTES: Threshold = Threshold::count("temp_file_bytes", 1 << 30);

diagnosis! {
    kind: TempSpill,
    thresholds: [TEMP_FILE_BYTES],
    collectors: [TempFiles, Sessions],
    metrics: {
        TEMP_BYTES: Gauge "temp_file_bytes" [] "The size of all sessions' temporary files.";
    },
    labels: ObjectAndApplication,
    prevention: "Give large sorts and joins an index or a narrower filter. On PostgreSQL, set temp_file_limit below the disk's free space.",
    detector: observe,
}

#[derive(serde::Serialize)]
struct SpillEvidence {
    temp_file_bytes: u64,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    let Some(files) = &context.sample.slow.temp_files else {
        return;
    };
    out.add(
        &TEMP_BYTES,
        &[],
        files
            .by_session
            .iter()
            .map(|spill| spill.bytes as f64)
            .sum::<f64>(),
    );
    let reading_seconds = context.sample.taken.seconds_since(files.taken);
    let threshold = context.target.thresholds.get(TEMP_FILE_BYTES);
    for spill in files
        .by_session
        .iter()
        .filter(|spill| !spill.is_maintenance && spill.bytes as f64 >= threshold)
    {
        // A statement that began after the reading is another one.
        let still_runs = |session: &&Session| {
            session.state == SessionState::Active
                && session.statement_seconds >= Some(reading_seconds)
        };
        // A table's rewrite shows in no progress view.
        let is_query = |session: &&Session| {
            (session.statement.as_ref()).is_none_or(|text| text.verb() != Verb::SchemaChange)
        };
        let session = context
            .sample
            .sessions
            .get(&SessionId::Connection(spill.session))
            .filter(still_runs)
            .filter(is_query);
        out.findings
            .extend(session.map(|session| finding(context, session, spill.bytes)));
    }
}

fn finding(context: &Context<'_>, session: &Session, bytes: u64) -> Finding {
    let advisor = context.advisor();
    let (bound, gain) = match context.engine() {
        Engine::Postgres => ("", "its temporary files are removed"),
        _ => (
            "up to ",
            "its temporary tables stop growing, and the space comes back when it disconnects",
        ),
    };
    let remedy = "If the disk has room, let it finish. Otherwise cancel it, and look in its plan for a sort, a hash or a join that has lost its condition.";
    Finding {
        summary: format!(
            "{} has {bound}{} in temporary files.",
            human::capitalized(&context.shown(session).introduced()),
            human::bytes(bytes)
        ),
        culprits: context.culprits([session]),
        evidence: Evidence::of(SpillEvidence {
            temp_file_bytes: bytes,
        }),
        remedy: advisor.remedy_for(session, remedy),
        actions: Vec::from_iter(advisor.cancel(session, gain)),
        ..context.finding(Kind::TempSpill, Level::Warning, &session.id.to_string())
    }
}
