//! Reading what people wrote, and writing what must survive a power cut.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::{Fault, Result, fault};

/// For `map_err`: names the file that an I/O error is about.
pub fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Fault {
    move |error| match error.kind() {
        io::ErrorKind::NotFound => fault!(NotFound, "cannot {action} {}: {error}", path.display()),
        _ => fault!(Storage, "cannot {action} {}: {error}", path.display()),
    }
}

/// Reads a UTF-8 file of at most `limit` bytes, less its byte-order mark.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(failed("read", path))?;
    if bytes.len() > limit {
        return Err(fault!(TooLarge, "{} is over the limit of {limit} bytes", path.display()));
    }
    let text = std::str::from_utf8(&bytes)
        .map_err(|_| fault!(Invalid, "{} is not UTF-8 text; save it again as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Creates or replaces a file that only its owner can read, all at once and durably.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(failed("write", path))
}

/// Creates a folder, and its parents, that only the owner can enter.
pub fn create_private_dir(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed("create", path))
}
