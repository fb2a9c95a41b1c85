//! MySQL's option files, read as its own client reads them: a `;` within a line is no comment, and a `#` is one
//! unless it is in quotes. Errors give a line number but never the line.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::tls::{UnmetDemand, check_demand, plain_name, switch};
use super::{Tls, TlsMode, read_text};

/// What the clients of MySQL and MariaDB read.
const GROUPS: [&str; 5] = [
    "client",
    "mysql",
    "client-server",
    "client-mariadb",
    "mariadb-client",
];
/// TLS options that ask for no check.
const HARMLESS: [&str; 3] = ["sslfipsmode", "sslsessiondata", "tlssniservername"];
/// A file that includes itself would never end.
const MAX_FILES: usize = 100;

/// The options that concern a login. Where to connect is for the URL alone to say.
#[derive(Debug, Default)]
pub struct ClientOptions {
    pub user: Option<String>,
    pub password: Option<SecretString>,
    pub tls: Tls,
    /// If so, options in the spelling of MariaDB do not weaken it: MySQL's client may never see them.
    has_ssl_mode: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MyCnfError {
    #[error("line {0}: an option stands before the first group; put [client] above it")]
    NoGroup(usize),
    #[error("line {0}: the group's name lacks its ]")]
    OpenGroup(usize),
    #[error(
        "line {0}: ssl-mode is none of disabled, preferred, required, verify_ca and verify_identity"
    )]
    TlsMode(usize),
    #[error("line {0}: there is no such TLS option; correct its name")]
    UnknownTls(usize),
    #[error("line {0}: {1}")]
    Unmet(usize, UnmetDemand),
    #[error("line {0}: {1}")]
    Include(usize, String),
}

#[derive(Default)]
struct Reader {
    own_group: String,
    general: ClientOptions,
    own: ClientOptions,
    files_read: usize,
}

/// The options in `files` and what they include, a later one winning, overridden by those of `[client.TARGET]`.
/// A file that is absent or closed to us is passed over. It blocks.
pub fn read(files: &[PathBuf], target: &str) -> Result<ClientOptions, String> {
    let mut reader = Reader::new(target);
    files.iter().try_for_each(|path| reader.file(path))?;
    Ok(reader.finish())
}

/// Like [`read`], for one text whose includes are not followed.
pub fn parse(text: &str, target: &str) -> Result<ClientOptions, MyCnfError> {
    let mut reader = Reader::new(target);
    reader.text(text, None)?;
    Ok(reader.finish())
}

impl Reader {
    fn new(target: &str) -> Self {
        Self {
            own_group: format!("client.{target}"),
            ..Self::default()
        }
    }

    fn finish(self) -> ClientOptions {
        let Self {
            general, mut own, ..
        } = self;
        own.tls.fill_from(general.tls);
        ClientOptions {
            user: own.user.or(general.user),
            password: own.password.or(general.password),
            ..own
        }
    }

    fn file(&mut self, path: &Path) -> Result<(), String> {
        use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        let shown = path.display();
        self.files_read += 1;
        let text = match read_text(path) {
            _ if self.files_read > MAX_FILES => {
                return Err(format!("more than {MAX_FILES} files are included"));
            }
            Ok(text) => text,
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied) => {
                return Ok(());
            }
            Err(cause) => return Err(format!("{shown} cannot be read: {cause}")),
        };
        if fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o002 != 0)
        {
            return Err(format!("anyone may write to {shown}: chmod 600 it"));
        }
        self.text(&text, path.parent())
            .map_err(|error| match error {
                MyCnfError::Include(_, inner) if self.files_read > MAX_FILES => inner,
                error => format!("{shown}, {error}"),
            })
    }

    fn text(&mut self, text: &str, folder: Option<&Path>) -> Result<(), MyCnfError> {
        let mut group = None;
        for (number, line) in (1..).zip(text.lines().map(str::trim_ascii)) {
            match line.chars().next() {
                None | Some('#' | ';') => {}
                Some('!') => folder
                    .map_or(Ok(()), |folder| self.include(&line[1..], folder))
                    .map_err(|why| MyCnfError::Include(number, why))?,
                Some('[') => {
                    let (name, _) = line.split_once(']').ok_or(MyCnfError::OpenGroup(number))?;
                    group = Some(name[1..].trim_ascii());
                }
                _ => {
                    let group = group.ok_or(MyCnfError::NoGroup(number))?;
                    let folder = folder.unwrap_or(Path::new(""));
                    if group.eq_ignore_ascii_case(&self.own_group) {
                        self.own.set(number, line, folder)?;
                    } else if GROUPS.iter().any(|read| group.eq_ignore_ascii_case(read)) {
                        self.general.set(number, line, folder)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, directive: &str, folder: &Path) -> Result<(), String> {
        match directive.trim_ascii().split_once([' ', '\t']) {
            Some(("include", file)) => self.file(&folder.join(file.trim_ascii())),
            Some(("includedir", included)) => {
                let entries = match fs::read_dir(folder.join(included.trim_ascii())) {
                    Err(cause) if cause.kind() == ErrorKind::PermissionDenied => return Ok(()),
                    entries => {
                        entries.map_err(|cause| format!("the folder cannot be read: {cause}"))?
                    }
                };
                let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
                files.retain(|path| path.extension().is_some_and(|extension| extension == "cnf"));
                files.sort();
                files.iter().try_for_each(|path| self.file(path))
            }
            _ => Ok(()),
        }
    }
}

impl ClientOptions {
    fn set(&mut self, number: usize, line: &str, folder: &Path) -> Result<(), MyCnfError> {
        let line = without_comment(line);
        let (key, value) = match line.split_once('=') {
            Some((key, value)) => (key.trim_ascii(), Some(unquoted(value.trim_ascii()))),
            None => (line.trim_ascii(), None),
        };
        let is_loose = key.starts_with("loose");
        let key = key
            .trim_start_matches("loose-")
            .trim_start_matches("loose_");
        let text = value.as_deref().unwrap_or_default();
        let is_known = check_demand(key, text).map_err(|unmet| MyCnfError::Unmet(number, unmet))?;
        let name = plain_name(key);
        let negated = name.strip_prefix("skip").or(name.strip_prefix("disable"));
        let is_on = negated.is_none() && switch(text) != Some(false);
        let file = (!text.is_empty()).then(|| folder.join(text));
        let tls = &mut self.tls;
        match negated.unwrap_or(name.trim_start_matches("enable")) {
            "user" => self.user = value,
            "password" | "password1" => self.password = value.map(SecretString::from),
            "sslmode" => {
                tls.mode = Some(text.parse().map_err(|_| MyCnfError::TlsMode(number))?);
                self.has_ssl_mode = true;
            }
            "sslca" => tls.ca = file,
            "sslcert" => tls.certificate = file,
            "sslkey" => tls.key = file,
            // MariaDB's spellings.
            "ssl" | "sslverifyservercert" if !is_on && self.has_ssl_mode => {}
            "ssl" if is_on => tls.mode = tls.mode.max(Some(TlsMode::Require)),
            "ssl" => tls.mode = Some(TlsMode::Disable),
            "sslverifyservercert" if is_on => tls.mode = Some(TlsMode::VerifyFull),
            "sslverifyservercert" => tls.mode = tls.mode.min(Some(TlsMode::Require)),
            other
                if is_loose || is_known || HARMLESS.iter().any(|name| other.starts_with(name)) => {}
            other if other.starts_with("ssl") || other.starts_with("tls") => {
                return Err(MyCnfError::UnknownTls(number));
            }
            _ => {}
        }
        Ok(())
    }
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut is_escaped) = (None, false);
    for (position, character) in line.char_indices() {
        match (character, quote) {
            ('#', None) => return &line[..position],
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open)) if character == open && !is_escaped => quote = None,
            _ => {}
        }
        is_escaped = quote.is_some() && character == '\\' && !is_escaped;
    }
    line
}

fn unquoted(value: &str) -> String {
    let inner = ['\'', '"']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let mut characters = inner.unwrap_or(value).chars();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        if character != '\\' {
            plain.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some('b') => plain.push('\u{8}'),
            Some('s') => plain.push(' '),
            Some(itself @ ('"' | '\'' | '\\')) => plain.push(itself),
            other => plain.extend(['\\'].into_iter().chain(other)),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;
    use crate::config::awkward_text;

    #[test]
    fn a_targets_group_overrides_the_clients_wherever_it_stands() {
        let text = "[client.orders]\nuser = own\n[mysqld]\nssl-ca = no\n[Client] # all\nuser=all\nhost = elsewhere\n\
                    password = a;b # note\nssl_verify_server_cert\nssl\n[client.other]\npassword = no\n";
        let options = parse(text, "orders").unwrap();
        assert_eq!(options.user.as_deref(), Some("own"));
        assert_eq!(options.password.unwrap().expose_secret(), "a;b");
        assert_eq!(
            (options.tls.mode, options.tls.ca),
            (Some(TlsMode::VerifyFull), None)
        );
    }

    #[test]
    fn what_could_hide_a_tls_setting_is_refused() {
        for (text, error) in [
            ("ssl-mode=required", MyCnfError::NoGroup(1)),
            ("[client\nssl-mode=required", MyCnfError::OpenGroup(1)),
            ("[client]\nssl-mode=yes", MyCnfError::TlsMode(2)),
            (
                "[client]\nssl-mod=VERIFY_IDENTITY",
                MyCnfError::UnknownTls(2),
            ),
        ] {
            assert_eq!(parse(text, "db").unwrap_err(), error);
        }
    }

    #[test]
    fn a_group_for_mariadb_does_not_undo_ssl_mode() {
        let text = "[client]\nloose-ssl-mode=VERIFY_IDENTITY\nloose-ssl-new\n[client-mariadb]\nskip-ssl\nssl-verify-server-cert=0";
        assert_eq!(
            parse(text, "db").unwrap().tls.mode,
            Some(TlsMode::VerifyFull)
        );
    }

    #[test]
    fn a_file_that_includes_itself_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = format!("!include {}\n", file.path().display());
        fs::write(&file, line.repeat(9)).unwrap();
        let error = read(&[file.path().into()], "db").unwrap_err();
        assert_eq!(error, "more than 100 files are included");
    }

    #[test]
    fn any_quoted_password_is_read_back_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let [password, noise] = [(); 2].map(|()| awkward_text(&mut random));
            let quote = ["'", "\""][random.usize(..2)];
            let escaped = password
                .replace('\\', r"\\")
                .replace(quote, &format!("\\{quote}"));
            let text = format!("[client]\r\n password = {quote}{escaped}{quote}\t#{noise}\r\n");
            let read = parse(&text, "db").unwrap().password.unwrap();
            assert_eq!(read.expose_secret(), password, "{text}");

            if let Err(error) = parse(&format!("[client]\n{noise}\n{password}"), "db") {
                assert!(matches!(error, MyCnfError::OpenGroup(_)));
            }
        }
    }
}
