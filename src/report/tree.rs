//! The wait graph as a tree for people: roots first, each session once, crowds folded.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Edge, Locks, Session};
use crate::sample::Layer;

/// More branches than this under one node are folded again, less strictly.
const MAX_BRANCHES: usize = 6;
const MAX_DEPTH: usize = 20;

/// One session, or a crowd of like ones.
#[derive(Debug)]
pub struct Branch<'a> {
    pub sessions: Vec<&'a Session>,
    /// `None` for a root.
    pub awaited: Option<Awaited<'a>>,
    pub is_in_cycle: bool,
    pub holder_is_unseen: bool,
    pub branches: Vec<Branch<'a>>,
    /// Direct waiters that are drawn under another of their blockers, or are too deep to draw.
    pub waiters_not_shown: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Awaited<'a> {
    pub layer: Layer,
    pub object: &'a str,
    pub mode: Option<&'a str>,
    pub inferred: bool,
}

impl<'a> From<&'a Edge> for Awaited<'a> {
    fn from(edge: &'a Edge) -> Self {
        Self {
            layer: edge.layer,
            object: &edge.object,
            mode: edge.mode.as_deref(),
            inferred: edge.inferred,
        }
    }
}

impl Branch<'_> {
    pub fn clients(&self) -> BTreeSet<String> {
        self.sessions.iter().map(|session| session.who()).collect()
    }

    pub fn longest_wait_seconds(&self) -> Option<f64> {
        let waits = self.sessions.iter().filter_map(|one| one.wait_seconds);
        waits.reduce(f64::max)
    }
}

type Member<'a> = (&'a Session, Option<Awaited<'a>>);

struct Builder<'a> {
    sessions: HashMap<&'a str, &'a Session>,
    edges_into: HashMap<&'a str, Vec<&'a Edge>>,
    in_cycles: HashSet<&'a str>,
    placed: HashSet<&'a str>,
}

pub fn blocking_tree(locks: &Locks) -> Vec<Branch<'_>> {
    let mut builder = Builder {
        sessions: locks.sessions.iter().map(|one| (&*one.id, one)).collect(),
        edges_into: HashMap::new(),
        in_cycles: locks.cycles.iter().flatten().map(String::as_str).collect(),
        placed: HashSet::new(),
    };
    for edge in &locks.waits {
        (builder.edges_into.entry(&edge.blocker).or_default()).push(edge);
    }
    let mut tops = builder.grow(locks.roots.iter().map(|root| (root.as_str(), None)), 0);
    let unseen = locks.unseen_holders.iter().map(|wait| {
        let awaited = Awaited {
            layer: wait.layer,
            object: &wait.object,
            mode: None,
            inferred: false,
        };
        (wait.waiter.as_str(), Some(awaited))
    });
    tops.extend(builder.grow(unseen, 0).into_iter().map(|branch| Branch {
        holder_is_unseen: true,
        ..branch
    }));
    for cycle in &locks.cycles {
        let is_entry =
            |edge: &&Edge| cycle.first() == Some(&edge.waiter) && cycle.contains(&edge.blocker);
        let entry = locks.waits.iter().filter(is_entry).take(1);
        tops.extend(builder.grow(entry.map(|edge| (&*edge.waiter, Some(edge.into()))), 0));
    }
    tops
}

impl<'a> Builder<'a> {
    fn grow(
        &mut self,
        candidates: impl Iterator<Item = (&'a str, Option<Awaited<'a>>)>,
        depth: usize,
    ) -> Vec<Branch<'a>> {
        let unplaced = candidates.filter(|(id, _)| self.placed.insert(id));
        let members: Vec<Member<'a>> = unplaced
            .filter_map(|(id, awaited)| Some((*self.sessions.get(id)?, awaited)))
            .collect();
        self.fold(&members)
            .into_iter()
            .map(|crowd| self.branch(&crowd, depth))
            .collect()
    }

    fn branch(&mut self, crowd: &[Member<'a>], depth: usize) -> Branch<'a> {
        let edges = crowd
            .iter()
            .filter_map(|(one, _)| self.edges_into.get(&*one.id));
        let edges: Vec<&'a Edge> = edges.flatten().copied().collect();
        let waiters: HashSet<&str> = edges.iter().map(|edge| edge.waiter.as_str()).collect();
        let within_reach = edges.into_iter().filter(|_| depth < MAX_DEPTH);
        let branches = self.grow(
            within_reach.map(|edge| (edge.waiter.as_str(), Some(edge.into()))),
            depth + 1,
        );
        Branch {
            sessions: crowd.iter().map(|(session, _)| *session).collect(),
            awaited: crowd.first().and_then(|(_, awaited)| *awaited),
            is_in_cycle: crowd
                .iter()
                .any(|(session, _)| self.in_cycles.contains(session.id.as_str())),
            holder_is_unseen: false,
            waiters_not_shown: waiters
                .len()
                .saturating_sub(branches.iter().map(|branch| branch.sessions.len()).sum()),
            branches,
        }
    }

    /// Keeps the order in which crowds first appear.
    fn fold(&self, members: &[Member<'a>]) -> Vec<Vec<Member<'a>>> {
        let fold_by = |by_client: bool, by_statement: bool| {
            let mut positions = BTreeMap::new();
            let mut crowds: Vec<Vec<Member<'a>>> = Vec::new();
            for member @ (session, awaited) in members {
                // A blocker shares a line only with those that block the same session.
                let edges = self.edges_into.get(session.id.as_str());
                let first_waiter = edges.and_then(|edges| Some(&edges.first()?.waiter));
                let likeness = (
                    awaited.map(|awaited| (awaited.layer, awaited.object, awaited.mode)),
                    first_waiter,
                    by_client.then_some((&session.user, &session.application, session.state)),
                    by_statement.then_some(&session.statement),
                );
                match crowds.get_mut(*positions.entry(likeness).or_insert(usize::MAX)) {
                    Some(crowd) => crowd.push(*member),
                    None => {
                        positions.insert(likeness, crowds.len());
                        crowds.push(vec![*member]);
                    }
                }
            }
            crowds
        };
        let strict_first = [(true, true), (true, false)]
            .into_iter()
            .map(|(by_client, by_statement)| fold_by(by_client, by_statement));
        strict_first
            .into_iter()
            .find(|crowds| crowds.len() <= MAX_BRANCHES)
            .unwrap_or_else(|| fold_by(false, false))
    }
}
