//! One graph over all layers of locks, with its roots, cycles and depth.

use std::collections::HashMap;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};

use crate::config::Target;
use crate::report::{self, Edge, Locks, UnseenHolder};
use crate::sample::{Collector, Sample, Session, SessionId, Wait};

pub struct Waiter<'a> {
    pub session: &'a Session,
    pub wait: &'a Wait,
    pub seconds: f64,
    /// Indexes into the graph's roots and cycles: where this waiter's chains end.
    pub roots: Vec<usize>,
    pub cycles: Vec<usize>,
    pub blocks_others: bool,
}

/// A session that blocks others and waits for no one.
pub struct Root<'a> {
    pub session: &'a Session,
    /// Indexes into the graph's waiters: all that are stuck behind it, directly or not.
    pub waiters: Vec<usize>,
    /// Every edge into it is a guess.
    pub inferred: bool,
}

#[derive(Default)]
pub struct WaitGraph<'a> {
    pub waiters: Vec<Waiter<'a>>,
    /// The most waited for first; among equals, the oldest transaction.
    pub roots: Vec<Root<'a>>,
    /// Each cycle's members, as indexes into `waiters`.
    pub cycles: Vec<Vec<usize>>,
    /// Edges in the longest chain.
    pub depth: usize,
    position: HashMap<&'a SessionId, usize>,
}

impl<'a> WaitGraph<'a> {
    /// `seconds` has an entry for each of the sample's waits.
    pub fn new(sample: &'a Sample, seconds: &[f64]) -> Self {
        if sample.waits.is_empty() {
            return Self::default();
        }
        // Waiters are added first, so that a waiter's node index is its index in `waiters`.
        let mut graph: DiGraph<&'a Session, bool> = DiGraph::new();
        let mut this = Self::default();
        for (wait, seconds) in sample.waits.iter().zip(seconds) {
            let is_new = !this.position.contains_key(&wait.waiter);
            if let Some(session) = sample.sessions.get(&wait.waiter).filter(|_| is_new) {
                let node = graph.add_node(session);
                this.position.insert(&session.id, node.index());
                this.waiters.push(Waiter {
                    session,
                    wait,
                    seconds: *seconds,
                    roots: Vec::new(),
                    cycles: Vec::new(),
                    blocks_others: false,
                });
            }
        }
        let mut nodes = this.position.clone();
        for wait in &sample.waits {
            for blocker in &wait.blockers {
                let waiter = this.position.get(&wait.waiter);
                if let Some((waiter, session)) = waiter.zip(sample.sessions.get(&blocker.id)) {
                    let entry = nodes.entry(&session.id);
                    let node = *entry.or_insert_with(|| graph.add_node(session).index());
                    let [from, to] = [*waiter, node].map(NodeIndex::new);
                    graph.add_edge(from, to, blocker.inferred);
                }
            }
        }
        for (index, waiter) in this.waiters.iter_mut().enumerate() {
            let mut behind = graph.neighbors_directed(NodeIndex::new(index), Incoming);
            waiter.blocks_others = behind.next().is_some();
        }
        this.find_roots(&graph);
        this.find_cycles_and_depth(&graph);
        this
    }

    fn find_roots(&mut self, graph: &DiGraph<&'a Session, bool>) {
        let root = |node: NodeIndex| Root {
            session: graph[node],
            waiters: behind(graph, node).skip(1).collect(),
            inferred: graph
                .edges_directed(node, Incoming)
                .all(|edge| *edge.weight()),
        };
        let others = graph.node_indices().skip(self.waiters.len());
        self.roots = others.map(root).collect();
        let age = |root: &Root<'_>| root.session.held_seconds();
        self.roots.sort_by(|a, b| age(b).total_cmp(&age(a)));
        (self.roots).sort_by_key(|root| std::cmp::Reverse(root.waiters.len()));
        for (index, root) in self.roots.iter().enumerate() {
            for waiter in &root.waiters {
                self.waiters[*waiter].roots.push(index);
            }
        }
    }

    fn find_cycles_and_depth(&mut self, graph: &DiGraph<&'a Session, bool>) {
        let mut depths: Vec<Option<usize>> = vec![None; graph.node_count()];
        // Components come blockers first, so each one's blockers outside it have their depth already.
        for component in kosaraju_scc(graph) {
            let blockers = component.iter().flat_map(|node| graph.neighbors(*node));
            let onward = blockers.filter_map(|blocker| depths[blocker.index()]).max();
            let mut own = (component.iter()).filter_map(|node| self.waiters.get(node.index()));
            let waits_on_unseen = own.any(|waiter| waiter.wait.blockers.is_empty());
            let depth = match component.len() {
                1 => onward.map_or(usize::from(waits_on_unseen), |depth| depth + 1),
                members => members + onward.unwrap_or(0),
            };
            self.depth = self.depth.max(depth);
            for node in &component {
                depths[node.index()] = Some(depth);
            }
            if let [first, _, ..] = component[..] {
                for waiter in behind(graph, first) {
                    self.waiters[waiter].cycles.push(self.cycles.len());
                }
                let mut members: Vec<usize> = component.iter().map(|node| node.index()).collect();
                members.sort_by_key(|member| &self.waiters[*member].session.id);
                self.cycles.push(members);
            }
        }
    }

    pub fn waiter(&self, id: &SessionId) -> Option<&Waiter<'a>> {
        self.waiters.get(*self.position.get(id)?)
    }

    pub fn waiters_at(&self, indexes: &'a [usize]) -> impl Iterator<Item = &Waiter<'a>> + Clone {
        indexes.iter().filter_map(|index| self.waiters.get(*index))
    }

    /// Those that wait for `root` itself.
    pub fn direct_waiters(
        &'a self,
        root: &'a Root<'a>,
    ) -> impl Iterator<Item = &'a Waiter<'a>> + Clone {
        let is_root = |id: &SessionId| *id == root.session.id;
        (self.waiters_at(&root.waiters)).filter(move |one| one.wait.blocker_ids().any(is_root))
    }

    pub fn shown(&self, target: &Target, sample: &'a Sample) -> Locks {
        let edges = |wait: &'a Wait| {
            wait.blockers.iter().map(move |blocker| Edge {
                waiter: wait.waiter.to_string(),
                blocker: blocker.id.to_string(),
                layer: wait.layer,
                object: wait.object.clone(),
                mode: wait.mode.map(|mode| mode.to_string()),
                inferred: blocker.inferred,
                stale: blocker.stale_seconds.is_some(),
            })
        };
        let unseen = |wait: &Wait| UnseenHolder {
            waiter: wait.waiter.to_string(),
            layer: wait.layer,
            object: wait.object.clone(),
        };
        let roots = self.roots.iter().map(|root| root.session);
        let mut texts = Default::default();
        let waiters = self.waiters.iter().map(|waiter| {
            report::Session::in_crowd(target, waiter.session, Some(waiter.seconds), &mut texts)
        });
        let id_at = |index: &usize| self.waiters[*index].session.id.to_string();
        let ids_at = |members: &Vec<usize>| members.iter().map(id_at).collect();
        let without_holder = sample.waits.iter().filter(|wait| wait.blockers.is_empty());
        let shown = |root| report::Session::new(target, root, None);
        Locks {
            waits: sample.waits.iter().flat_map(edges).collect(),
            roots: roots.clone().map(|root| root.id.to_string()).collect(),
            cycles: self.cycles.iter().map(ids_at).collect(),
            unseen_holders: without_holder.map(unseen).collect(),
            complete: sample.coverage.sees(Collector::Locks)
                && sample.coverage.sees(Collector::RowLocks),
            sessions: roots.map(shown).chain(waiters).collect(),
        }
    }
}

/// `node` itself, then every waiter with a path to it.
fn behind<'g>(
    graph: &'g DiGraph<&Session, bool>,
    node: NodeIndex,
) -> impl Iterator<Item = usize> + 'g {
    Dfs::new(Reversed(graph), node)
        .iter(Reversed(graph))
        .map(NodeIndex::index)
}

pub fn longest_seconds<'a>(waiters: impl IntoIterator<Item = &'a Waiter<'a>>) -> f64 {
    (waiters.into_iter()).fold(0.0, |longest, waiter| waiter.seconds.max(longest))
}
