//! What to do about a lock queue, from who is in it and who holds it up.

use std::collections::BTreeSet;

use super::queue::Queue;
use super::stuck::{is_candidate, is_concurrent_build};
use super::wait_graph::{Root, Waiter};
use crate::diagnosis::Context;
use crate::diagnosis::advice::MAX_ENDED;
use crate::diagnosis::cluster::Member;
use crate::diagnosis::replication::replayed_locks;
use crate::human;
use crate::report::{self, Action};
use crate::sample::{Layer, LockMode, Purpose, SAFE_SNAPSHOT, SLOT_CREATION, Session, SessionId};
use crate::sql_text::Verb;

/// A root, or the session on the primary whose lock a standby's root has replayed.
pub struct Holder<'a> {
    member: Member<'a>,
    session: &'a Session,
    root: &'a Root<'a>,
}

impl<'a> Holder<'a> {
    pub fn behind(context: &Context<'a>, root: &'a Root<'a>) -> Vec<Self> {
        let mut holders = replayed_locks::holders(context, root);
        if holders.is_empty() {
            holders.push((Member::own(context), root.session));
        }
        holders
            .into_iter()
            .map(|(member, session)| Self {
                member,
                session,
                root,
            })
            .collect()
    }

    pub fn shown(&self) -> report::Session {
        self.member.shown(self.session)
    }

    /// Why it is better waited for than ended, if it is.
    fn reason_to_wait(&self, context: &Context<'a>) -> Option<String> {
        let mut stuck = context.graph.waiters_at(&self.root.waiters);
        let title = || human::capitalized(&self.shown().title());
        if self.member.target.name == context.target.name
            && replayed_locks::is_replay(context, self.root)
        {
            return Some(REPLAYED.to_owned());
        }
        match self.member.advisor().instead_of_ending(self.session) {
            None if stuck.clone().all(is_concurrent_build) => Some(format!(
                "No query is blocked, so wait: the index goes on once {} has ended its transaction.",
                self.shown().title()
            )),
            None if stuck
                .clone()
                .all(|one| one.wait.object == SLOT_CREATION || is_concurrent_build(one)) =>
            {
                Some(format!(
                    "No query is blocked, so wait: the slot is made once {} has ended its transaction.",
                    self.shown().title()
                ))
            }
            None if stuck.clone().all(|one| is_candidate(context, one)) => Some(format!(
                "{} seems to be the elected leader of its application, and the others wait to take over. Leave it, unless that work has stopped.",
                title()
            )),
            None if self.session.purpose == Purpose::Backup && !stuck.any(is_a_clients_query) => {
                Some(format!(
                    "{} is taking a backup, and no query is blocked. Wait for it.",
                    title()
                ))
            }
            reason => reason,
        }
    }

    fn actions(&self) -> Vec<Action> {
        let doubt = |action: Action| match self.root.inferred {
            true => action.risking("That it is the holder is a guess."),
            false => action,
        };
        let actions = self.member.advisor().end(self.session);
        actions.into_iter().map(doubt).collect()
    }
}

const REPLAYED: &str = "This standby has replayed an exclusive lock, and keeps it until it replays the end of that transaction. \
    Look for it on the primary; dbtriage names it if both are targets of one `cluster`.";
const UNSEEN: &str = "End no one on a guess. Fix any blind_spot of this target; a lock taken before its instrument was \
    enabled stays unseen, and then the oldest open transaction is the first suspect.";
const CYCLE: &str = "The queue ends in a cycle of waits. Cancel one of its members, as the finding lock_cycle offers.";
const REPLICATION_WAITS: &str = "Replication waits here too. Do not cancel it: it would stop, and must apply the change anyway.";

pub struct Advice<'a> {
    pub remedy: String,
    /// Safest first.
    pub actions: Vec<Action>,
    /// The waiters whose mere request holds others up.
    pub heads: Vec<&'a Waiter<'a>>,
}

pub fn advise<'a>(
    context: &Context<'a>,
    queue: &Queue<'a>,
    holders: &[Holder<'a>],
    is_explained: bool,
) -> Advice<'a> {
    let advisor = context.advisor();
    let heads = Vec::from_iter(
        queue
            .waiters
            .iter()
            .copied()
            .filter(|one| heads_a_queue(one)),
    );
    let cancels = useful_cancels(context, queue, &heads);
    let (waits, ends): (Vec<_>, Vec<_>) = (holders.iter())
        .map(|holder| (holder, holder.reason_to_wait(context)))
        .partition(|(_, reason)| reason.is_some());

    let mut sentences = Vec::new();
    if let Some((head, cancel)) = cancels.first() {
        let safest = if cancel.risk.is_none() {
            ", which is safest"
        } else {
            ", if its risk is acceptable"
        };
        sentences.push(format!("Cancel the waiting {}{safest}.", request(head)));
    }
    if let Some((holder, _)) = ends.first() {
        let how = how_to_release(queue, holder.session);
        sentences.push(if cancels.is_empty() {
            human::capitalized(how)
        } else {
            format!("Or {how}")
        });
    }
    sentences.extend(waits.into_iter().take(1).filter_map(|(_, reason)| reason));
    if holders.is_empty() {
        sentences.push(if is_explained { CYCLE } else { UNSEEN }.to_owned());
    }
    if queue
        .waiters
        .iter()
        .any(|one| one.session.purpose == Purpose::Replication && one.wait.object != SLOT_CREATION)
    {
        sentences.push(REPLICATION_WAITS.to_owned());
    }
    if queue.layer == Layer::Metadata
        && queue
            .waiters
            .iter()
            .any(|one| one.session.is_client() && is_ddl(one) && !is_concurrent_build(one))
    {
        let timeout = advisor.short_lock_timeout();
        sentences.push(format!(
            "Run migrations with {timeout} and retry, so that they give way and no queue forms."
        ));
    }

    let mut actions = Vec::from_iter(cancels.into_iter().map(|(_, cancel)| cancel));
    let ends = Vec::from_iter(ends.iter().take(MAX_ENDED).map(|(holder, _)| holder));
    let (backups, others): (Vec<&Holder<'_>>, _) = ends
        .into_iter()
        .partition(|one| one.session.purpose == Purpose::Backup);
    actions.extend(others.into_iter().chain(backups).flat_map(Holder::actions));
    if actions.is_empty() {
        let builds = queue.waiters.iter().filter(|one| is_concurrent_build(one));
        actions.extend(
            builds
                .filter_map(|one| {
                    advisor.cancel(one.session, "this gives the index up, and frees no query")
                })
                .take(MAX_ENDED),
        );
    }
    Advice {
        remedy: sentences.join(" "),
        actions,
        heads: heads.into_iter().take(MAX_ENDED).collect(),
    }
}

fn verb(waiter: &Waiter<'_>) -> Option<Verb> {
    Some(waiter.session.statement.as_ref()?.verb())
}

fn is_ddl(waiter: &Waiter<'_>) -> bool {
    verb(waiter) == Some(Verb::SchemaChange)
}

fn is_a_clients_query(waiter: &Waiter<'_>) -> bool {
    waiter.session.is_client() && !is_ddl(waiter)
}

/// A FLUSH that waits for a table to be closed has no mode, and cancelling it frees no one.
fn heads_a_queue(waiter: &Waiter<'_>) -> bool {
    let excludes = |mode: LockMode| mode.blocks_writes() || verb(waiter) == Some(Verb::Flush);
    waiter.blocks_others
        && waiter.wait.layer == Layer::Metadata
        && waiter.wait.mode.is_some_and(excludes)
}

/// Of the heads that may be cancelled, and only if someone waits for nothing but such heads. Those that lose
/// nothing come first.
fn useful_cancels<'a>(
    context: &Context<'_>,
    queue: &Queue<'_>,
    heads: &[&'a Waiter<'a>],
) -> Vec<(&'a Waiter<'a>, Action)> {
    let gain = "those that queue behind it no longer wait for it, and it can be run again later";
    let may_cancel = |head: &&&Waiter<'_>| {
        head.session.purpose != Purpose::Backup
            && context.advisor().instead_of_ending(head.session).is_none()
    };
    let ids: BTreeSet<&SessionId> = heads
        .iter()
        .filter(may_cancel)
        .map(|head| &head.session.id)
        .collect();
    let others = context
        .graph
        .waiters
        .iter()
        .filter(|one| one.wait.layer == queue.layer);
    let freed = others.filter(|one| one.wait.blocker_ids().all(|id| ids.contains(id)));
    let in_the_way = BTreeSet::from_iter(freed.flat_map(|one| one.wait.blocker_ids()));
    let useful = heads
        .iter()
        .filter(|head| in_the_way.contains(&head.session.id));
    let cancels =
        useful.filter_map(|head| Some((*head, context.advisor().cancel(head.session, gain)?)));
    let mut cancels = Vec::from_iter(cancels.take(MAX_ENDED));
    cancels.sort_by_key(|(_, cancel)| cancel.risk.is_some());
    cancels
}

fn request(head: &Waiter<'_>) -> &'static str {
    match verb(head) {
        Some(Verb::SchemaChange) => "DDL",
        Some(Verb::LockTables) => "LOCK statement",
        Some(Verb::Flush) => "FLUSH",
        _ => "statement that the others queue behind",
    }
}

fn how_to_release(queue: &Queue<'_>, root: &Session) -> &'static str {
    match (queue.layer, queue.object) {
        _ if root.purpose == Purpose::Backup => {
            "wait for the backup, or end it if the queries cannot wait."
        }
        (Layer::Row, _) => {
            "have the root commit, or end it; ending the waiters frees nothing. Keep transactions short, and change \
            contended rows last."
        }
        (Layer::Advisory, _) => {
            "have the root release the lock, or end it. Release advisory locks on every path, errors included, and \
            wait for them with a time limit."
        }
        (_, SAFE_SNAPSHOT) => {
            "have the root commit, or end it. A DEFERRABLE reader waits for every serializable writer that began before it."
        }
        (_, "global read lock" | "commit lock" | "backup lock") => {
            "have the root finish its statement or release its lock, or end it. Backups take this lock, so first make \
            sure that it is not one."
        }
        _ if root.state.is_running() => "let the root's statement finish, or end the root.",
        _ => "have the root commit and release its locks, or end it.",
    }
}
