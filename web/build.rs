//! The binary's build script: builds the dashboard with npm, and lists its files for embedding.

use std::error::Error;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const INSTALL: &str = "Install Node.js 20.19 or later with npm (https://nodejs.org), and build again.";

fn main() -> ExitCode {
    for input in ["src", "public", "index.html", "vite.config.ts", "package-lock.json"] {
        println!("cargo::rerun-if-changed=web/{input}");
    }
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let built = out.join("web");
    let modified = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified("web/node_modules/.package-lock.json") < modified("web/package-lock.json") {
        npm(&["ci", "--include=dev", "--no-audit", "--no-fund"])?;
    }
    npm(&["run", "build", "--", "--emptyOutDir", "--outDir", &built.to_string_lossy()])?;

    let mut entries = Vec::new();
    list(&built, "", &mut entries)?;
    entries.sort();
    Ok(fs::write(out.join("assets.rs"), format!("&[{}]", entries.join(",")))?)
}

fn npm(arguments: &[&str]) -> Result<()> {
    let output =
        Command::new("npm").args(arguments).current_dir("web").output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!("The dashboard is built with npm, which was not found. {INSTALL}"),
            _ => format!("npm could not be run: {error}"),
        })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(
            format!("`npm {}` failed in web/:\n{said}\nIf Node.js is old: {INSTALL}", arguments.join(" ")).into()
        );
    }
    Ok(())
}

fn list(folder: &Path, url: &str, entries: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, url) = (entry.path(), format!("{url}/{}", entry.file_name().to_string_lossy()));
        if path.is_dir() {
            list(&path, &url, entries)?;
        } else {
            entries.push(format!("({url:?}, include_bytes!({path:?}))"));
        }
    }
    Ok(())
}
