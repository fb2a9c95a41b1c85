//! Decides which findings are symptoms of which, within a `cluster`, and raises each cause to its worst symptom.

use std::collections::HashSet;

use super::Context;
use super::locks::stuck;
use crate::report::{Finding, Level, SessionKey};

/// A finding, with its place among the target's own. A peer's has none.
type Placed<'a> = (Option<usize>, &'a Finding);

/// A cause, and then its symptoms.
struct Group<'a> {
    members: Vec<Placed<'a>>,
    cause: &'a Finding,
    stuck: HashSet<SessionKey>,
}

impl<'a> Group<'a> {
    fn of(cause: Placed<'a>) -> Self {
        let mut group = Self {
            members: Vec::new(),
            cause: cause.1,
            stuck: HashSet::new(),
        };
        group.add(cause);
        group
    }

    fn add(&mut self, member @ (_, finding): Placed<'a>) {
        let stuck = finding.involvement.stuck.iter();
        self.stuck
            .extend(stuck.map(|one| SessionKey::new(&finding.target, &one.id)));
        self.members.push(member);
    }

    /// A peer decides for its own findings.
    fn explains(&self, (place, finding): Placed<'_>) -> bool {
        if place.is_none() {
            return finding.symptom_of.as_ref() == Some(&self.cause.id);
        }
        let is_accounted = |key: &&SessionKey| {
            self.stuck.contains(key) || self.cause.involvement.held_by.contains(key)
        };
        let involvement = &finding.involvement;
        let precedences = self
            .cause
            .involvement
            .precedence
            .zip(involvement.precedence);
        precedences.is_some_and(|(own, other)| own.may_explain(other))
            && involvement.held_by.iter().filter(is_accounted).count()
                >= involvement.accounted_min.max(1)
    }

    /// Clients count together, whichever of one root's locks they wait for, and on whichever target.
    fn level(&self, context: &Context<'_>) -> Level {
        let own = self.members.iter().filter(|(place, _)| place.is_some());
        let stuck = own.flat_map(|(_, finding)| &finding.involvement.stuck);
        let clients = self.members.iter().flat_map(|(_, finding)| {
            let clients = finding.involvement.stuck.iter().filter(|one| one.is_client);
            clients.map(|one| (&finding.target, &one.id))
        });
        let together = self.cause.involvement.is_about_locks().then(|| {
            match HashSet::<_>::from_iter(clients).len() {
                stuck::CRITICAL_CLIENTS.. => Level::Critical,
                _ => stuck::level(context, stuck),
            }
        });
        let levels = self.members.iter().map(|(_, finding)| finding.level);
        levels.chain(together).fold(self.cause.level, Level::max)
    }
}

pub fn relate(context: &Context<'_>, findings: &mut [Finding]) {
    let own = findings
        .iter()
        .enumerate()
        .map(|(place, finding)| (Some(place), finding));
    let peers = context.peers.iter().flat_map(|peer| &peer.findings);
    let mut all = Vec::from_iter(own.chain(peers.map(|finding| (None, finding))));
    all.retain(|(_, finding)| finding.involvement.precedence.is_some());
    // Every target sorts alike, so no two findings can explain each other.
    all.sort_by_key(|&(_, finding)| {
        let involvement = &finding.involvement;
        let is_held_elsewhere = involvement
            .held_by
            .iter()
            .any(|key| key.target != finding.target);
        (
            involvement.precedence,
            is_held_elsewhere,
            finding.since,
            finding.kind,
            &finding.id,
        )
    });

    let mut groups: Vec<Group<'_>> = Vec::new();
    for placed @ (_, finding) in all {
        match groups.iter_mut().find(|group| group.explains(placed)) {
            Some(group) => group.add(placed),
            None => groups.extend(finding.symptom_of.is_none().then(|| Group::of(placed))),
        }
    }

    let outcome = |group: &Group<'_>| {
        let places = Vec::from_iter(group.members.iter().map(|(place, _)| *place));
        (
            group.cause.id.clone(),
            places,
            group.level(context),
            group.stuck.len(),
        )
    };
    for (id, places, level, stuck) in Vec::from_iter(groups.iter().map(outcome)) {
        for place in places.into_iter().flatten() {
            match findings.get_mut(place) {
                Some(cause) if cause.id == id => {
                    (cause.level, cause.involvement.stuck_with_symptoms) = (level, stuck)
                }
                Some(symptom) => symptom.symptom_of = Some(id.clone()),
                None => {}
            }
        }
    }
}
