//! A sample's sessions, side by side in memory: every poll fills, walks and frees them all.

use serde::{Deserialize, Serialize};

use super::{Session, SessionId};

/// In the order of their ids, each of which occurs once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sessions(Vec<Session>);

impl From<Vec<Session>> for Sessions {
    /// Of several with one id, the first stays.
    fn from(mut sessions: Vec<Session>) -> Self {
        if !sessions.is_sorted_by(|earlier, later| earlier.id < later.id) {
            sessions.sort_by_cached_key(|session| session.id.clone());
            sessions.dedup_by(|later, earlier| later.id == earlier.id);
        }
        Self(sessions)
    }
}

impl Sessions {
    pub fn get(&self, id: &SessionId) -> Option<&Session> {
        self.0.get(self.place(id).ok()?)
    }

    /// The id must stay as it is.
    pub fn get_mut(&mut self, id: &SessionId) -> Option<&mut Session> {
        let place = self.place(id).ok()?;
        self.0.get_mut(place)
    }

    pub fn contains(&self, id: &SessionId) -> bool {
        self.place(id).is_ok()
    }

    /// Replaces the one with the same id.
    pub fn insert(&mut self, session: Session) {
        match self.place(&session.id) {
            Ok(place) => self.0[place] = session,
            Err(place) => self.0.insert(place, session),
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Session) -> bool) {
        self.0.retain(keep);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Session> + Clone {
        self.0.iter()
    }

    /// The ids must stay as they are.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        self.0.iter_mut()
    }

    pub fn not_among<'a>(&'a self, others: &'a Self) -> impl Iterator<Item = &'a Session> {
        let mut others = others.iter().peekable();
        self.iter().filter(move |session| {
            while others.next_if(|other| other.id < session.id).is_some() {}
            others.peek().is_none_or(|other| other.id != session.id)
        })
    }

    fn place(&self, id: &SessionId) -> Result<usize, usize> {
        self.0.binary_search_by(|session| session.id.cmp(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::SessionState::{Active, Idle};

    #[test]
    fn any_order_and_any_repetition_give_one_session_for_each_id() {
        let session = |(id, state)| Session::new(SessionId::Connection(id), state);
        let listed = [(7, Idle), (3, Idle), (7, Active), (5, Idle)];
        let mut sessions = Sessions::from(listed.map(session).to_vec());
        sessions.insert(session((4, Active)));
        sessions.insert(session((5, Active)));
        let kept = sessions.iter().map(|one| (one.id.to_string(), one.state));
        let expected = [("3", Idle), ("4", Active), ("5", Active), ("7", Idle)];
        assert!(kept.eq(expected.map(|(id, state)| (id.to_owned(), state))));
        assert!(!sessions.contains(&SessionId::Connection(6)));

        let earlier = Sessions::from([(1, Idle), (4, Idle), (5, Idle)].map(session).to_vec());
        let newcomers = sessions.not_among(&earlier).map(|one| one.id.to_string());
        assert!(newcomers.eq(["3", "7"]));
    }
}
