//! Reads the files that people write by hand: settings, passwords and certificates.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Room for some ten thousand targets.
const MAX_BYTES: u64 = 2 << 20;

/// UTF-8, or whatever a byte-order mark says. No error quotes the file.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        let limit = format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, limit));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 without a mark is valid UTF-8, full of NULs.
    if is_malformed || text.contains('\0') {
        let advice = "it is not UTF-8 text; save it as UTF-8";
        return Err(io::Error::new(ErrorKind::InvalidData, advice));
    }
    Ok(text.into_owned())
}

/// [`read_text`], on a thread where a slow disk holds up no poll.
pub async fn read_text_aside(path: &Path) -> io::Result<String> {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || read_text(&path)).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl IntoIterator<Item = u8>) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, Vec::from_iter(bytes)).unwrap();
        read_text(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn what_notepad_and_powershell_save_is_read() {
        let marked = "\u{feff}pä€";
        assert_eq!(read(marked.bytes()).unwrap(), "pä€");
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(read(marked.encode_utf16().flat_map(order)).unwrap(), "pä€");
        }
    }

    #[test]
    fn other_encodings_are_refused_and_not_guessed() {
        for saved in [&b"p\xe4ss"[..], b"p\0a\0"] {
            assert!(
                read(saved.to_vec())
                    .unwrap_err()
                    .contains("save it as UTF-8")
            );
        }
    }
}
