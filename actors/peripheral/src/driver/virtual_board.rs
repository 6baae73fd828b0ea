//! A board with an Uno's pins and no hardware. Like a real one, it keeps its levels while the node is off.

use std::collections::BTreeMap;

use construct_base::Result;
use construct_mesh::async_trait;
use construct_store::OwnStore;

use super::Driver;
use crate::spec::{self, SetVirtualPin};

pub(super) struct Virtual {
    name: String,
    store: OwnStore,
    levels: BTreeMap<u8, bool>,
}

impl Virtual {
    pub fn open(name: &str, store: &OwnStore) -> Result<Self> {
        Ok(Self { name: name.to_owned(), store: store.clone(), levels: store.read(|db| spec::virtual_pins(db, name))? })
    }
}

#[async_trait]
impl Driver for Virtual {
    fn pins(&self) -> Vec<u8> {
        (0..=19).collect()
    }

    fn outputs(&self) -> Vec<(u8, bool)> {
        self.levels.clone().into_iter().collect()
    }

    async fn read(&mut self, pin: u8) -> Result<bool> {
        Ok(self.levels.get(&pin).copied().unwrap_or(false))
    }

    async fn write(&mut self, pin: u8, high: bool) -> Result<()> {
        self.store.write(&SetVirtualPin { board: self.name.clone(), pin, high }).await?;
        self.levels.insert(pin, high);
        Ok(())
    }
}
