//! Replaces a file wholly or not at all, even if the machine stops.

use super::disk::check_regular;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A temporary file beside its target. Dropping it deletes it.
pub struct Replacement {
    temporary: NamedTempFile,
    target: PathBuf,
    old: Option<Metadata>,
}

impl Replacement {
    pub fn begin(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other?),
        };
        if let Some(old) = &old {
            check_regular(old)?;
            // A rename asks only the folder, and would replace a file that was made read-only to protect it.
            File::options().write(true).open(path)?;
        }
        let target = follow_links(std::path::absolute(path)?);
        // A new file gets what the umask leaves. A replacement is private until it has the old file's owner.
        let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
        let temporary = tempfile::Builder::new()
            .prefix(".ferrule-")
            .suffix(".tmp")
            .permissions(mode)
            .tempfile_in(folder(&target))?;
        Ok(Self { temporary, target, old })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        let file = self.file();
        if let Some(old) = &self.old {
            // Only root may give a file away, and some file systems have neither owners nor modes.
            let _ = fchown(file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file, None, Some(old.gid())));
            let _ = file.set_permissions(old.permissions());
        }
        file.sync_all()?;
        self.temporary.persist(&self.target)?;
        // The new file is in place, so it is too late to fail, and not every folder can be opened or synced.
        let _ = File::open(folder(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Where a chain of symbolic links ends, which need not exist. Renaming onto a link would replace the link.
fn follow_links(path: PathBuf) -> PathBuf {
    let next = |link: &PathBuf| Some(folder(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path), next).take(MAX_LINKS + 1).last().expect("the path itself")
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
