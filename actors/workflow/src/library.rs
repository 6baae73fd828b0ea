//! Saved workflows. The store is the truth; a server's `workflows/` folder publishes into it
//! whenever a workflow is looked up, so there is nothing to watch and nothing to reload.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use construct_base::{FaultKind, Result, files, ids, text};
use construct_mesh::NodeKey;
use construct_store::Replica;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Validation;
use crate::language::{self, MAX_SOURCE, Workflow};
use crate::tables::{self, Hash, SyncFile};

/// How many steps, over all compiled workflows, are kept in memory.
const CACHED_STEPS: usize = 20_000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkflowView {
    pub name: String,
    pub revision: u64,
    pub description: String,
    pub steps: usize,
    /// Why it cannot run.
    pub error: Option<String>,
}

pub(crate) struct Library {
    server: NodeKey,
    folder: PathBuf,
    compiled: Mutex<HashMap<Hash, Arc<Workflow>>>,
}

pub(crate) type Compiled = Result<Arc<Workflow>, Validation>;

/// The name that a file gives its workflow. Hidden files, drafts (`_*`) and frozen revisions
/// (`NAME.r3.yaml`) give none.
fn name_of(path: &Path) -> Option<&str> {
    let extension = path.extension()?.to_str()?;
    let name = path.file_stem()?.to_str()?;
    let frozen = name.rsplit_once(".r").is_some_and(|(_, number)| number.parse::<u64>().is_ok());
    let is_yaml = extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml");
    (is_yaml && !frozen && !name.starts_with(['.', '_'])).then_some(name)
}

impl Library {
    pub fn new(server: NodeKey, folder: PathBuf) -> Self {
        Self { server, folder, compiled: Mutex::default() }
    }

    pub fn compile(&self, source: &str) -> Compiled {
        let hash = ids::sha256(source.as_bytes());
        if let Some(workflow) = self.compiled.lock().get(&hash) {
            return Ok(workflow.clone());
        }
        let workflow = Arc::new(language::compile(source)?);
        let mut compiled = self.compiled.lock();
        if compiled.values().map(|workflow| workflow.steps.len()).sum::<usize>() > CACHED_STEPS {
            compiled.clear();
        }
        compiled.insert(hash, workflow.clone());
        Ok(workflow)
    }

    pub fn load(&self, replica: &Replica, hash: Hash) -> Result<Compiled> {
        let cached = self.compiled.lock().get(&hash).cloned();
        cached.map_or_else(|| Ok(self.compile(&replica.peek(|db| tables::source(db, hash))?)), |found| Ok(Ok(found)))
    }

    fn files(&self) -> Result<BTreeMap<String, PathBuf>> {
        let listing = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            listing => listing.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
        };
        let mut paths: Vec<PathBuf> = listing.map_err(files::failed("list", &self.folder))?;
        // Where both exist, NAME.yaml wins over NAME.yml.
        paths.sort_by(|a, b| b.cmp(a));
        Ok(paths.into_iter().filter_map(|path| Some((name_of(&path)?.to_owned(), path))).collect())
    }

    /// A file that is invalid is published too: running it must fail, not run an older revision.
    async fn sync(&self, replica: &Replica, name: &str, path: Option<&Path>) -> Result<()> {
        let source = path.map(|path| files::read_text(path, MAX_SOURCE)).transpose()?;
        let hash = source.as_ref().map(|source| ids::sha256(source.as_bytes()));
        if hash != replica.peek(|db| tables::last_seen(db, self.server, name))? {
            replica.write(&SyncFile { server: self.server, name: name.to_owned(), source }).await?;
        }
        Ok(())
    }

    /// Publishes every change in the folder, and returns the files that could not be read.
    pub async fn sync_all(&self, replica: &Replica) -> Result<BTreeMap<String, String>> {
        let files = self.files()?;
        let seen: Vec<(String,)> =
            replica.read(|db| db.rows("SELECT name FROM workflow_files WHERE server = ?", [self.server.0]))?;
        let mut unreadable = BTreeMap::new();
        for name in files.keys().chain(seen.iter().map(|(name,)| name).filter(|name| !files.contains_key(*name))) {
            match self.sync(replica, name, files.get(name).map(PathBuf::as_path)).await {
                Err(fault) if matches!(fault.kind, FaultKind::Unavailable | FaultKind::Interrupted) => {
                    return Err(fault);
                }
                Err(fault) => drop(unreadable.insert(name.clone(), fault.message)),
                Ok(()) => {}
            }
        }
        Ok(unreadable)
    }

    /// The latest revision of `name`, after publishing this server's file if that has changed.
    pub async fn latest(&self, replica: &Replica, name: &str) -> Result<(u64, Hash)> {
        // Trying the usual spelling first saves listing the folder. A name with a separator fails `name_of`.
        let usual =
            Some(self.folder.join(format!("{name}.yaml"))).filter(|path| name_of(path) == Some(name) && path.is_file());
        let path = if usual.is_some() { usual } else { self.files()?.remove(name) };
        self.sync(replica, name, path.as_deref()).await?;
        match replica.peek(|db| tables::head(db, name))? {
            Some((revision, Some(hash))) => Ok((revision, hash)),
            _ => {
                let known = self.list(replica).await?;
                Err(text::unknown("saved workflow", name, known.iter().map(|workflow| workflow.name.as_str())))
            }
        }
    }

    pub async fn list(&self, replica: &Replica) -> Result<Vec<WorkflowView>> {
        let unreadable = self.sync_all(replica).await?;
        // SQLite takes `hash` from the row that has the maximum.
        let sql = "SELECT name, max(revision), hash FROM workflow_revisions GROUP BY name";
        let heads: Vec<(String, u64, Option<Hash>)> = replica.read(|db| db.rows(sql, []))?;
        let broken =
            |name, revision, error| WorkflowView { name, revision, description: String::new(), steps: 0, error };
        let mut views = Vec::new();
        for (name, revision, hash) in heads {
            let Some(hash) = hash.filter(|_| !unreadable.contains_key(&name)) else { continue };
            views.push(match self.load(replica, hash)? {
                Ok(workflow) => {
                    let (description, steps) = (workflow.description.clone(), workflow.steps.len());
                    WorkflowView { name, revision, description, steps, error: None }
                }
                Err(invalid) => broken(name, revision, Some(invalid.summary())),
            });
        }
        views.extend(unreadable.into_iter().map(|(name, error)| broken(name, 0, Some(error))));
        views.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(views)
    }
}
