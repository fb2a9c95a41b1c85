//! Finds out whether a PostgreSQL server would ask for the password in clear. The driver would just send it.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const PROTOCOL_3_0: [u8; 4] = [0, 3, 0, 0];
/// AuthenticationCleartextPassword: its type, its length and its code.
const CLEARTEXT_REQUEST: [u8; 9] = *b"R\0\0\0\x08\0\0\0\x03";

/// Starts a login without TLS and leaves at the first answer, as psql does before it prompts.
pub async fn is_asked_for(host: &str, port: u16, user: &str, database: &str) -> io::Result<bool> {
    let parameters = format!("user\0{user}\0database\0{database}\0\0");
    let length = u32::try_from(8 + parameters.len()).map_err(io::Error::other)?;
    let startup = [&length.to_be_bytes(), &PROTOCOL_3_0, parameters.as_bytes()].concat();
    let mut stream = TcpStream::connect((host, port)).await?;
    stream.write_all(&startup).await?;
    let mut answer = [0; CLEARTEXT_REQUEST.len()];
    stream.read_exact(&mut answer).await?;
    Ok(answer == CLEARTEXT_REQUEST)
}
