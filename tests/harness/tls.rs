//! Throwaway certificates.

use std::path::PathBuf;

use super::{Folder, programs, run_to_end, unprivileged};

/// A new authority, and a certificate from it that is valid for `localhost` alone (not for 127.0.0.1).
pub struct Certificates {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    /// Replaces those that `folder` may hold.
    pub fn create(folder: &Folder) -> Certificates {
        folder.write("openssl.cnf", "");
        request(
            folder,
            "-subj /CN=drills -keyout authority.key -out authority.pem
             -addext basicConstraints=critical,CA:TRUE",
        );
        request(
            folder,
            "-subj /CN=localhost -keyout server.key -out server.pem
             -CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:localhost",
        );
        Certificates {
            authority: folder.join("authority.pem"),
            certificate: folder.join("server.pem"),
            key: folder.join("server.key"),
        }
    }

    /// Writes `name.pem` and `name.key`. `arguments` are for `openssl req`.
    pub fn issue(folder: &Folder, name: &str, arguments: &str) {
        request(
            folder,
            &format!("-keyout {name}.key -out {name}.pem {arguments}"),
        );
    }

    /// One for `localhost` of X.509 version 1, as old manuals have it made.
    pub fn issue_version_1(folder: &Folder, name: &str) {
        let help = programs::debian("openssl")
            .args(["req", "-help"])
            .output()
            .unwrap();
        // Older versions make one of any certificate without extensions.
        let flag = if String::from_utf8_lossy(&help.stderr).contains("-x509v1") {
            "-x509v1"
        } else {
            ""
        };
        Self::issue(
            folder,
            name,
            &format!("-subj /CN=localhost -CA authority.pem -CAkey authority.key {flag}"),
        );
    }

    /// A certificate for `name` from the authority in `folder`, and its key.
    pub fn for_client(folder: &Folder, name: &str) -> (PathBuf, PathBuf) {
        request(
            folder,
            &format!(
                "-subj /CN={name} -keyout {name}.key -out {name}.pem
                 -CA authority.pem -CAkey authority.key -addext subjectAltName=DNS:{name}"
            ),
        );
        let file = |extension| folder.join(&format!("{name}.{extension}"));
        (file("pem"), file("key"))
    }
}

fn request(folder: &Folder, arguments: &str) {
    run_to_end(
        unprivileged(programs::debian("openssl"), folder)
            .args("req -config openssl.cnf -x509 -newkey rsa:2048 -nodes -days 2".split(' '))
            .args(arguments.split_whitespace()),
    );
}
