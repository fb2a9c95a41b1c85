//! `purge_blocked`: InnoDB's history list is long and growing, and who probably holds the old read view.

pub mod read_views;

use std::collections::BTreeSet;

use self::read_views::{Holder, holders, unseen_members};
use crate::config::thresholds::HISTORY_LIST_LENGTH;
use crate::diagnosis::advice::backups::excusing_a_backup;
use crate::diagnosis::context::MAX_CULPRITS;
use crate::diagnosis::window::Window;
use crate::diagnosis::{Context, Detector, Output, diagnosis};
use crate::human;
use crate::report::{Blame, Evidence, Finding, Kind, Level};
use crate::sample::SessionId;

diagnosis! {
    kind: PurgeBlocked,
    thresholds: [HISTORY_LIST_LENGTH],
    collectors: [HistoryList, Sessions, Transactions, ReadViews],
    labels: ObjectAndApplication,
    prevention: "Run reports under READ COMMITTED or on a copy, and limit how long they may run.",
    detector: PurgeBlocked::default(),
}

#[derive(Default)]
pub struct PurgeBlocked {
    lengths: Window<u64>,
    hold: Option<Hold>,
    is_open: bool,
}

/// The likeliest holder's read view, followed from poll to poll.
struct Hold {
    target: String,
    session: SessionId,
    seconds: f64,
    /// The list at its shortest while this view has been open.
    min_length: u64,
}

impl Detector for PurgeBlocked {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        let Some(length) = context.sample.history_list_length else {
            return;
        };
        let window = context.target.settings.window;
        let threshold = context.target.thresholds.get(HISTORY_LIST_LENGTH) as u64;
        let mut holders = holders(context, window.as_secs_f64());
        let is_same_hold = self.follow(holders.first(), length);
        self.lengths.push(context.sample.counted(), length, window);
        // A younger view cannot explain a whole window of growth.
        holders.retain(|holder| holder.seconds >= window.as_secs_f64());

        let growth = (self.hold.as_ref()).map_or(0, |hold| length.abs_diff(hold.min_length));
        let ends = self.lengths.ends();
        let is_draining = ends.is_some_and(|(oldest, latest, _)| latest < oldest);
        // A pause in the writes is no cure while the view stays open.
        let has_grown = growth > 0 && (!is_draining || self.is_open && is_same_hold);
        let is_held = !holders.is_empty() && (has_grown || context.sample.is_only_look);
        self.is_open = length >= threshold
            && (is_held || self.lengths.covers(window) && self.climbs_from(threshold));
        if self.is_open {
            let growth_per_second =
                ends.map(|(oldest, latest, seconds)| (*latest as f64 - *oldest as f64) / seconds);
            let unseen = unseen_members(context, &context.measures.unwatched_readers);
            out.findings.push(finding(
                context,
                length,
                growth_per_second,
                &holders,
                &unseen,
            ));
        }
    }
}

impl PurgeBlocked {
    /// Whether `likeliest` still has the view that the last poll saw.
    fn follow(&mut self, likeliest: Option<&Holder<'_>>, length: u64) -> bool {
        let same = self.hold.take().zip(likeliest).filter(|(hold, holder)| {
            // InnoDB's ages are whole seconds.
            hold.session == holder.session.id
                && hold.target == holder.member.target.name
                && holder.seconds + 2.0 >= hold.seconds
        });
        let before = match &same {
            Some((hold, _)) => hold.min_length,
            None => self.lengths.latest().copied().unwrap_or(length),
        };
        self.hold = likeliest.map(|holder| Hold {
            target: holder.member.target.name.clone(),
            session: holder.session.id.clone(),
            seconds: holder.seconds,
            min_length: before.min(length),
        });
        same.is_some()
    }

    /// Purge works in bursts, so the troughs must rise too, and lie above the threshold.
    fn climbs_from(&self, threshold: u64) -> bool {
        let lengths: Vec<u64> = self.lengths.iter().map(|(_, length)| *length).collect();
        let thirds = lengths.chunks(lengths.len().div_ceil(3).max(1));
        let troughs: Vec<u64> = thirds
            .filter_map(|third| third.iter().copied().min())
            .collect();
        troughs.len() > 1
            && troughs.first().is_some_and(|first| *first >= threshold)
            && troughs.is_sorted_by(|earlier, later| earlier < later)
    }
}

#[derive(serde::Serialize)]
struct HistoryEvidence<'a> {
    history_list_length: u64,
    threshold: u64,
    growth_per_second: Option<f64>,
    read_view_seconds: Option<f64>,
    #[serde(flatten)]
    blame: Blame,
    unseen: &'a BTreeSet<String>,
}

fn finding(
    context: &Context<'_>,
    length: u64,
    growth_per_second: Option<f64>,
    holders: &[Holder<'_>],
    unseen: &BTreeSet<String>,
) -> Finding {
    let likeliest = holders.first();
    let trend = match growth_per_second {
        Some(rate) if rate >= 1.0 => format!(" and grows by {rate:.0} a second"),
        Some(_) => " and is not being purged".to_owned(),
        None => " (one look cannot tell whether it grows)".to_owned(),
    };
    let blame = match likeliest {
        Some(holder) => {
            let shown = holder.member.shown(holder.session);
            let place = if shown.target == context.target.name {
                String::new()
            } else {
                format!(" on {}", shown.target)
            };
            format!(
                "{}{place} probably holds purge back, with a read view {} old",
                shown.introduced(),
                human::duration(holder.seconds)
            )
        }
        None => "no session in sight has an old read view".to_owned(),
    };
    let doubt = if unseen.is_empty() {
        String::new()
    } else {
        format!(
            "; the transactions of {} cannot be seen",
            human::list(unseen, 3)
        )
    };
    let shown = holders.iter().map(|one| one.member.shown(one.session));
    // Only the oldest view matters, and ending the next would be a guess upon a guess.
    let actions = likeliest.into_iter().flat_map(|holder| {
        let advisor = holder.member.advisor();
        let gain = "purge goes on, unless the session stays in a REPEATABLE READ transaction";
        let cancel = advisor.cancel(holder.session, gain);
        cancel.into_iter().chain(advisor.end(holder.session))
    });
    excusing_a_backup(Finding {
        summary: format!(
            "InnoDB's history list holds {length} transactions{trend}; {blame}{doubt}."
        ),
        culprits: shown.take(MAX_CULPRITS).collect(),
        evidence: Evidence::of(HistoryEvidence {
            history_list_length: length,
            threshold: context.target.thresholds.get(HISTORY_LIST_LENGTH) as u64,
            growth_per_second: growth_per_second.map(f64::round),
            read_view_seconds: likeliest.map(|holder| holder.seconds.round()),
            blame: Blame::new(None, true),
            unseen,
        }),
        remedy: remedy(context, likeliest, unseen),
        actions: actions.collect(),
        ..context.finding(Kind::PurgeBlocked, Level::Warning, "")
    })
}

fn remedy(
    context: &Context<'_>,
    likeliest: Option<&Holder<'_>>,
    unseen: &BTreeSet<String>,
) -> String {
    let Some(Holder {
        member, session, ..
    }) = likeliest
    else {
        let outrun = "writes outrun purge: throttle bulk updates and deletes, or raise innodb_purge_threads, which needs a restart.";
        return if unseen.is_empty() {
            format!("With no holder, {outrun}")
        } else {
            format!(
                "Look for an old transaction on {}. If there is none, {outrun}",
                human::list(unseen, 15)
            )
        };
    };
    let server = &member.sample.server;
    let advice = member.advisor().shorter_read_views();
    let premise = if !server.is_aurora() && member.target.name != context.target.name {
        " A session on another server is to blame only if the two share their storage, as Aurora's instances do."
    } else {
        ""
    };
    let end = "End the holder; the list then takes a while to drain, and a restart does not help.";
    member
        .advisor()
        .remedy_for(session, format!("{end}{premise} {advice}"))
}
