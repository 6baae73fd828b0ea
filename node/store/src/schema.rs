//! The tables and commands that a store knows, and the one function that applies a batch.

use std::collections::HashMap;

use construct_base::{Fault, Result, codec, fault};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::sync::watch;

use crate::command::{Batch, Outcome};
use crate::{Change, Command, Db, DbError, DbResult};

type Applier = fn(Db<'_>, &[u8]) -> DbResult<Vec<u8>>;

/// One crate's share of a store.
pub struct Module {
    name: &'static str,
    migrations: &'static [&'static str],
    user_data: Option<&'static str>,
    appliers: Vec<(&'static str, u16, Applier)>,
}

impl Module {
    /// `migrations` build the tables, in order. Only ever append to them.
    pub fn new(name: &'static str, migrations: &'static [&'static str]) -> Self {
        Self { name, migrations, user_data: None, appliers: Vec::new() }
    }

    #[must_use]
    pub fn change<C: Change>(mut self) -> Self {
        let applier: Applier = |db, bytes| {
            let change: C = codec::decode(bytes).map_err(|fault| DbError::Broken(fault.within(C::KIND)))?;
            Ok(codec::encode(&change.apply(db)?)?)
        };
        self.appliers.push((C::KIND, C::VERSION, applier));
        self
    }

    /// A query that finds a row if the tables hold something that a user would miss.
    #[must_use]
    pub fn user_data(mut self, query: &'static str) -> Self {
        self.user_data = Some(query);
        self
    }
}

/// Brings a module's tables up to a version. It does nothing if they are there already.
#[derive(Serialize, Deserialize)]
struct Migrate {
    module: String,
    version: usize,
}

const MIGRATE: &str = "store.migrate";

pub struct Schema {
    modules: Vec<(Module, watch::Sender<()>)>,
    /// To the index of the module, and the function.
    appliers: HashMap<&'static str, Vec<(u16, usize, Applier)>>,
}

fn too_new(what: impl std::fmt::Display) -> Fault {
    fault!(Storage, "the store holds {what}, which this version does not know; upgrade Construct on this node")
}

impl Schema {
    pub fn new(modules: impl IntoIterator<Item = Module>) -> Self {
        let modules: Vec<_> = modules.into_iter().map(|module| (module, watch::Sender::new(()))).collect();
        let mut appliers: HashMap<_, Vec<_>> = HashMap::new();
        for (index, (module, _)) in modules.iter().enumerate() {
            for (kind, version, applier) in &module.appliers {
                appliers.entry(*kind).or_default().push((*version, index, *applier));
            }
        }
        Self { modules, appliers }
    }

    /// A refusal is part of the outcome; an error means that the tables must not be used further.
    pub(crate) fn apply(&self, db: Db<'_>, batch: &Batch) -> Result<Outcome> {
        db.run("SAVEPOINT batch", [])?;
        let outcome = match batch.0.iter().try_fold(Vec::new(), |_, command| self.apply_one(db, command)) {
            Ok(reply) => Ok(ByteBuf::from(reply)),
            Err(DbError::Broken(fault)) => return Err(fault),
            Err(DbError::Refused(fault)) => {
                db.run("ROLLBACK TO batch", [])?;
                Err(fault)
            }
        };
        db.run("RELEASE batch", [])?;
        Ok(outcome)
    }

    fn apply_one(&self, db: Db<'_>, command: &Command) -> DbResult<Vec<u8>> {
        if command.kind == MIGRATE && command.version == 1 {
            return self.migrate(db, &codec::decode(&command.bytes).map_err(DbError::Broken)?).map(|()| Vec::new());
        }
        let mut versions = self.appliers.get(&*command.kind).into_iter().flatten();
        // Skipping a command would leave this replica different from the others for good.
        let Some((_, module, applier)) = versions.find(|(version, ..)| *version == command.version) else {
            return Err(DbError::Broken(too_new(format_args!("the command {} v{}", command.kind, command.version))));
        };
        let reply = applier(db, &command.bytes)?;
        // Whoever wakes and reads has to wait for the tables' lock, and so sees this change.
        self.modules[*module].1.send(()).ok();
        Ok(reply)
    }

    fn migrate(&self, db: Db<'_>, Migrate { module, version }: &Migrate) -> DbResult<()> {
        let known = self.modules.iter().find(|(known, _)| known.name == module);
        let Some(migrations) = known.and_then(|(known, _)| known.migrations.get(..*version)) else {
            return Err(DbError::Broken(too_new(format_args!("version {version} of the {module} tables"))));
        };
        for (done, migration) in migrations.iter().enumerate().skip(version_of(db, module)?) {
            db.0.execute_batch(migration)?;
            db.run("INSERT OR REPLACE INTO store_modules (name, version) VALUES (?, ?)", (module, done + 1))?;
        }
        Ok(())
    }

    /// The commands that would bring the tables up to date.
    pub(crate) fn missing_migrations(&self, db: Db<'_>) -> DbResult<Vec<Command>> {
        let mut commands = Vec::new();
        for (module, _) in &self.modules {
            let (stored, version) = (version_of(db, module.name)?, module.migrations.len());
            if stored > version {
                return Err(DbError::Broken(too_new(format_args!("version {stored} of the {} tables", module.name))));
            }
            if stored < version {
                let bytes = codec::encode(&Migrate { module: module.name.to_owned(), version })?.into();
                commands.push(Command { kind: MIGRATE.into(), version: 1, bytes });
            }
        }
        Ok(commands)
    }

    /// The modules whose tables hold a user's data.
    pub(crate) fn user_data(&self, db: Db<'_>) -> DbResult<Vec<&'static str>> {
        let mut holders = Vec::new();
        for (module, _) in &self.modules {
            if let Some(query) = module.user_data
                && version_of(db, module.name)? > 0
                && db.value::<i64>(query, [])?.is_some()
            {
                holders.push(module.name);
            }
        }
        Ok(holders)
    }

    pub(crate) fn changes(&self, module: &str) -> Option<watch::Receiver<()>> {
        self.modules.iter().find(|(known, _)| known.name == module).map(|(_, changes)| changes.subscribe())
    }

    pub(crate) fn notify_all(&self) {
        self.modules.iter().for_each(|(_, changes)| changes.send_replace(()));
    }
}

fn version_of(db: Db<'_>, module: &str) -> DbResult<usize> {
    Ok(db.value("SELECT version FROM store_modules WHERE name = ?", [module])?.unwrap_or(0))
}
