//! Where a target's password comes from. It is fetched anew for each login, so rotation needs no restart.

use std::path::PathBuf;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::password_command::{CommandError, PasswordCommand};
use super::read_text_aside;

#[derive(Clone, Debug)]
pub enum Password {
    /// Left to `PGPASSWORD`, `~/.pgpass` or `~/.my.cnf`.
    Absent,
    Literal(SecretString),
    File(PathBuf),
    Env(String),
    Command(Arc<PasswordCommand>),
    /// Left to this option file, in place of `~/.my.cnf`.
    MyCnf(PathBuf),
    /// A token for RDS, which the login signs.
    AwsIam,
}

#[derive(Debug, thiserror::Error)]
pub enum PasswordError {
    #[error("cannot read password_file {}: {cause}", path.display())]
    File {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("the variable {0}, which password_env names, is not set or is not UTF-8")]
    Env(String),
    #[error("password_command {0}")]
    Command(#[from] CommandError),
}

impl Password {
    /// `None` if it is left to the login. `is_visit` says that the login is one of a round of databases.
    pub async fn fetch(&self, is_visit: bool) -> Result<Option<SecretString>, PasswordError> {
        match self {
            Self::Absent | Self::MyCnf(_) | Self::AwsIam => Ok(None),
            Self::Literal(password) => Ok(Some(password.clone())),
            Self::File(path) => match read_text_aside(path).await {
                Ok(text) => Ok(Some(without_line_ends(&text))),
                Err(cause) => Err(PasswordError::File {
                    path: path.clone(),
                    cause,
                }),
            },
            // The standard error would quote a value that is not UTF-8.
            Self::Env(name) => std::env::var(name)
                .map(|password| Some(password.into()))
                .map_err(|_| PasswordError::Env(name.clone())),
            Self::Command(command) => Ok(Some(command.password(is_visit).await?)),
        }
    }
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) | (Self::AwsIam, Self::AwsIam) => true,
            (Self::Literal(a), Self::Literal(b)) => a.expose_secret() == b.expose_secret(),
            (Self::File(a), Self::File(b)) | (Self::MyCnf(a), Self::MyCnf(b)) => a == b,
            (Self::Env(a), Self::Env(b)) => a == b,
            (Self::Command(a), Self::Command(b)) => a == b,
            _ => false,
        }
    }
}

/// Spaces stay: they can be part of a password.
pub fn without_line_ends(text: &str) -> SecretString {
    text.trim_matches(['\r', '\n']).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_gives_the_same_password_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for saved in [" p#;\\ w ", " p#;\\ w \n", "\u{feff} p#;\\ w \r\n\r\n"] {
            std::fs::write(&file, saved).unwrap();
            let password = Password::File(file.path().into()).fetch(false).await;
            assert_eq!(password.unwrap().unwrap().expose_secret(), " p#;\\ w ");
        }
    }
}
