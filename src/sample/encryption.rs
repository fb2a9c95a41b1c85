//! How our connections to a target are protected.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    /// A Unix socket, which needs none.
    Socket,
    Disabled,
    NotOffered,
    /// The server offers it, but admits this login only without.
    NotAdmitted,
    /// Any certificate is accepted.
    Unverified,
    Verified,
}
