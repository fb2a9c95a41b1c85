//! The latest reading of who waits for whom. It serves while the lock table rests or cannot be read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio::time::Instant;

use crate::sample::{
    Blocker, Layer, SchemaChange, Session, SessionId, SessionState, Sessions, TableLock,
    UNKNOWN_OBJECT, Wait, WaitKind,
};
use crate::sql_text::StatementText;

/// Whether an edge can be confirmed without the lock table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// The table only rests. A waiter in the same statement still waits for a holder that has not moved since.
    Unmoved,
    /// It has failed, and all is stale.
    Nothing,
}

#[derive(Default)]
pub struct KnownWaits(Option<Reading>);

struct Reading {
    /// What is older than this was there when the server answered.
    asked_at: Instant,
    answered_at: Instant,
    waits: HashMap<SessionId, (Wait, Option<StatementText>)>,
    /// The longest first.
    queues: Vec<Queue>,
    holdings: Vec<(SessionId, Vec<TableLock>)>,
    schema_changes: Vec<(SessionId, Box<SchemaChange>)>,
}

struct Queue {
    layer: Layer,
    object: String,
    waiters: usize,
    /// And when each was last seen to be one.
    roots: Vec<(SessionId, Instant)>,
}

impl Queue {
    fn has_root(&self, id: &SessionId) -> bool {
        self.roots.iter().any(|(root, _)| root == id)
    }
}

impl KnownWaits {
    /// A queue whose root does not show, or with `is_partial` one that does not show at all, stays as it was known.
    pub fn remember(
        &mut self,
        waits: &[Wait],
        sessions: &Sessions,
        [asked_at, answered_at]: [Instant; 2],
        is_partial: bool,
    ) {
        let mut earlier = self.0.take().map_or(Vec::new(), |reading| reading.queues);
        let with_statement = |wait: &Wait| {
            let statement = sessions
                .get(&wait.waiter)
                .and_then(|one| one.statement.clone());
            (wait.waiter.clone(), (wait.clone(), statement))
        };
        let by_waiter: HashMap<_, _> = waits.iter().map(with_statement).collect();
        let mut members: BTreeMap<(Layer, &str), Vec<&SessionId>> = BTreeMap::new();
        for wait in waits {
            members
                .entry((wait.layer, &wait.object))
                .or_default()
                .push(&wait.waiter);
        }
        let mut queues = Vec::new();
        for ((layer, object), mut ahead) in members {
            let same = |queue: &mut Queue| queue.layer == layer && queue.object == object;
            let known = earlier.extract_if(.., same).next();
            let (waiters, mut reached, mut roots) = (ahead.len(), BTreeSet::new(), Vec::new());
            while let Some(id) = ahead.pop() {
                match by_waiter.get(id) {
                    Some((wait, _)) => {
                        ahead.extend(wait.blocker_ids().filter(|id| reached.insert(*id)))
                    }
                    None => roots.push((id.clone(), answered_at)),
                }
            }
            if let Some(known) = known.filter(|_| roots.is_empty()) {
                roots = known.roots;
            }
            queues.push(Queue {
                layer,
                object: object.to_owned(),
                waiters,
                roots,
            });
        }
        queues.extend(earlier.into_iter().filter(|_| is_partial));
        queues.sort_by_key(|queue| (queue.object == UNKNOWN_OBJECT, Reverse(queue.waiters)));
        let holding = |one: &Session| {
            Some((
                one.id.clone(),
                one.table_locks.clone().filter(|locks| !locks.is_empty())?,
            ))
        };
        let schema_change = |one: &Session| Some((one.id.clone(), one.schema_change.clone()?));
        self.0 = Some(Reading {
            asked_at,
            answered_at,
            waits: by_waiter,
            queues,
            holdings: sessions.iter().filter_map(holding).collect(),
            schema_changes: sessions.iter().filter_map(schema_change).collect(),
        });
    }

    /// Gives each of `waits`, which have no holders, the object and holders that were last known.
    pub fn recall(&self, mut waits: Vec<Wait>, sessions: &Sessions, trust: Trust) -> Vec<Wait> {
        if let Some(reading) = &self.0 {
            for wait in &mut waits {
                reading.fill(wait, sessions, trust);
            }
        }
        waits
    }

    pub fn forget_waits(&mut self) {
        self.0.take_if(|reading| !reading.queues.is_empty());
    }

    /// A transaction keeps its locks, and a statement stays what it is.
    pub fn recall_holdings(&self, sessions: &mut Sessions) {
        let Some(reading) = &self.0 else { return };
        for (id, locks) in &reading.holdings {
            if let Some(session) = sessions.get_mut(id).filter(|one| reading.still_holds(one)) {
                session.table_locks.get_or_insert_with(|| locks.clone());
            }
        }
        for (id, change) in &reading.schema_changes {
            let is_at_work = |one: &&mut Session| {
                one.wait != WaitKind::Lock && reading.is_older(one.statement_seconds)
            };
            if let Some(session) = sessions.get_mut(id).filter(is_at_work) {
                session.schema_change.get_or_insert_with(|| change.clone());
            }
        }
    }

    /// Whether `waits` differ from the reading in a way that only another could account for.
    pub fn lack_some_of(&self, waits: &[Wait], sessions: &Sessions) -> bool {
        let Some(reading) = &self.0 else {
            return !waits.is_empty();
        };
        let waiters = BTreeSet::from_iter(waits.iter().map(|wait| &wait.waiter));
        let is_known = |wait: &Wait| {
            let Some(((known, statement), session)) = reading
                .waits
                .get(&wait.waiter)
                .zip(sessions.get(&wait.waiter))
            else {
                return false;
            };
            let is_as_it_was = |blocker: &Blocker| {
                blocker.stale_seconds.is_none()
                    && waiters.contains(&blocker.id) == reading.waits.contains_key(&blocker.id)
            };
            (reading.is_older(session.statement_seconds)
                || statement.is_some() && *statement == session.statement)
                && BTreeSet::from_iter(known.blocker_ids())
                    == BTreeSet::from_iter(wait.blocker_ids())
                && wait.blockers.iter().all(is_as_it_was)
        };
        !waits.iter().all(is_known)
    }

    /// What a wait behind these is for, if they were known to be in some queue's way.
    pub fn object_behind(&self, layer: Layer, blockers: &[Blocker]) -> Option<&str> {
        let is_blocker = |id: &SessionId| blockers.iter().any(|blocker| blocker.id == *id);
        let mut queues = self.0.as_ref()?.queues.iter();
        let queue = queues.find(|queue| {
            queue.layer == layer && queue.roots.iter().any(|(id, _)| is_blocker(id))
        })?;
        Some(&queue.object)
    }

    pub fn has_a_lasting_root(&self, sessions: &Sessions) -> bool {
        self.0.as_ref().is_some_and(|reading| {
            let roots = reading.queues.iter().flat_map(|queue| &queue.roots);
            roots
                .filter_map(|(id, _)| sessions.get(id))
                .any(|root| reading.still_holds(root))
        })
    }

    pub fn is_root(&self, id: &SessionId) -> bool {
        let mut queues = self.0.iter().flat_map(|reading| &reading.queues);
        queues.any(|queue| queue.has_root(id))
    }

    pub fn layer_of(&self, waiter: &SessionId) -> Option<Layer> {
        Some(self.0.as_ref()?.waits.get(waiter)?.0.layer)
    }
}

impl Reading {
    fn is_older(&self, seconds: Option<f64>) -> bool {
        seconds >= Some(self.asked_at.elapsed().as_secs_f64())
    }

    fn has_not_moved(&self, session: &Session) -> bool {
        session.state == SessionState::Prepared
            || self.is_older(session.idle_seconds.or(session.statement_seconds))
// A procedure can commit within one statement.
&& (session.transaction_seconds()).is_none_or(|seconds| self.is_older(Some(seconds)))
    }

    fn still_holds(&self, session: &Session) -> bool {
        self.has_not_moved(session) || self.is_older(session.transaction_seconds())
    }

    fn fill(&self, wait: &mut Wait, sessions: &Sessions, trust: Trust) {
        // An advisory lock can outlast its transaction.
        let may_hold = |id: &SessionId| {
            sessions
                .get(id)
                .filter(|one| wait.layer == Layer::Advisory || self.still_holds(one))
        };
        let stale_since = |at: Instant| Some(at.elapsed().as_secs() as u32);
        let own = self
            .waits
            .get(&wait.waiter)
            .map(|(own, _)| own)
            .filter(|own| own.layer == wait.layer);
        let is_same_statement = sessions
            .get(&wait.waiter)
            .is_some_and(|one| self.is_older(one.statement_seconds));
        let mut blockers = Vec::new();
        for blocker in own
            .iter()
            .filter(|_| is_same_statement)
            .flat_map(|own| &own.blockers)
        {
            // One that was ahead in the queue is in the way only as long as its statement lasts.
            let is_ahead = self.waits.contains_key(&blocker.id);
            if let Some(session) = may_hold(&blocker.id)
                .filter(|one| !is_ahead || self.is_older(one.statement_seconds))
            {
                let is_confirmed = trust == Trust::Unmoved && self.has_not_moved(session);
                let stale_seconds = stale_since(self.answered_at).filter(|_| !is_confirmed);
                blockers.push(Blocker {
                    stale_seconds,
                    ..blocker.clone()
                });
            }
        }
        // A newcomer most likely joins the longest queue.
        let named = Some(&wait.object)
            .filter(|object| *object != UNKNOWN_OBJECT)
            .or(own.map(|own| &own.object));
        let is_its = |queue: &&Queue| {
            queue.layer == wait.layer && named.is_none_or(|object| *object == queue.object)
        };
        let Some(queue) = self.queues.iter().find(is_its) else {
            return;
        };
        if blockers.is_empty() && !queue.has_root(&wait.waiter) {
            let roots = queue.roots.iter().filter(|(id, _)| may_hold(id).is_some());
            blockers.extend(roots.map(|(id, seen_at)| Blocker {
                stale_seconds: stale_since(*seen_at),
                ..Blocker::shown(id.clone())
            }));
        }
        wait.object.clone_from(&queue.object);
        wait.mode = wait
            .mode
            .or(own.and_then(|own| own.mode).filter(|_| is_same_statement));
        wait.blockers = blockers;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sample::{Transaction, WaitAge};

    /// 1 holds a row and is idle, 2 waits for it, and 3 behind 2. The others' statements have these ages.
    fn sessions(holder_seconds: f64, ages: [f64; 3]) -> Sessions {
        let holder = Session {
            idle_seconds: Some(holder_seconds),
            transaction: Some(Box::new(Transaction {
                age_seconds: Some(holder_seconds),
                ..Transaction::default()
            })),
            ..Session::new(SessionId::Connection(1), SessionState::IdleInTransaction)
        };
        let waiter = |(id, age)| Session {
            statement_seconds: Some(age),
            ..Session::new(SessionId::Connection(id), SessionState::Active)
        };
        Vec::from_iter([holder].into_iter().chain((2..).zip(ages).map(waiter))).into()
    }

    fn waiting(id: u64) -> Wait {
        Wait::without_holder(
            SessionId::Connection(id),
            Layer::Row,
            WaitAge::AtMostSeconds(1.0),
        )
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_has_not_moved_is_fresh_and_a_root_ends_with_its_transaction() {
        let behind = |id, blocker| Wait {
            object: "t".into(),
            blockers: vec![Blocker::shown(SessionId::Connection(blocker))],
            ..waiting(id)
        };
        let mut known = KnownWaits::default();
        known.remember(
            &[behind(2, 1), behind(3, 2)],
            &sessions(9.0, [1.0; 3]),
            [Instant::now(); 2],
            false,
        );
        tokio::time::advance(Duration::from_secs(5)).await;
        let recall = |sessions: &Sessions, trust| {
            let waits = known.recall([2, 3, 4].map(waiting).into(), sessions, trust);
            assert!(waits.iter().all(|wait| wait.object == "t"));
            let edge =
                |blocker: &Blocker| (blocker.id.connection().unwrap(), blocker.stale_seconds);
            Vec::from_iter(waits.iter().map(|wait| wait.blockers.first().map(edge)))
        };
        let (stale, unmoved) = (Some(5), sessions(14.0, [6.0, 6.0, 1.0]));
        assert_eq!(
            recall(&unmoved, Trust::Unmoved),
            [(1, None), (2, None), (1, stale)].map(Some)
        );
        assert_eq!(
            recall(&unmoved, Trust::Nothing),
            [(1, stale), (2, stale), (1, stale)].map(Some)
        );
        assert_eq!(
            recall(&sessions(14.0, [1.0, 6.0, 1.0]), Trust::Unmoved),
            [Some((1, stale)); 3]
        );
        assert_eq!(recall(&sessions(2.0, [1.0; 3]), Trust::Unmoved), [None; 3]);
        let mut in_a_procedure = sessions(2.0, [6.0; 3]);
        let holder = in_a_procedure.get_mut(&SessionId::Connection(1)).unwrap();
        (holder.idle_seconds, holder.statement_seconds) = (None, Some(14.0));
        assert_eq!(recall(&in_a_procedure, Trust::Unmoved)[0], None);
    }
}
