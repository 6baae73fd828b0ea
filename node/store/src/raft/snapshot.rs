//! A copy of the tables, streamed to a server that is too far behind for the log.

use std::path::{Path, PathBuf};

use construct_base::{Result, files};
use construct_mesh::Stream;
use rusqlite::Connection;
use serde_bytes::{ByteBuf, Bytes};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::command::storage;
use crate::tables::copy;

const CHUNK: usize = 256 << 10;

/// The tables at one point of the log.
pub struct Image {
    pub connection: Connection,
    _file: Option<TempDir>,
}

/// Holds copies on their way. They sit beside the tables, since `/tmp` is often memory on a Pi.
#[derive(Clone)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Clears what a crash has left.
    pub fn open(path: PathBuf) -> Result<Self> {
        if path.exists() {
            std::fs::remove_dir_all(&path).map_err(files::failed("clear", &path))?;
        }
        Ok(Self(path))
    }

    fn file(&self) -> Result<(TempDir, PathBuf)> {
        files::create_private_dir(&self.0)?;
        let folder = TempDir::new_in(&self.0).map_err(files::failed("write in", &self.0))?;
        let path = folder.path().join("snapshot.db");
        Ok((folder, path))
    }
}

impl Image {
    pub fn pinned(connection: Connection) -> Self {
        Self { connection, _file: None }
    }

    /// Sends chunks, and then an empty one.
    pub async fn send(self, scratch: &Scratch, stream: &mut Stream) -> Result<()> {
        let (_folder, path) = scratch.file()?;
        let target = path.clone();
        tokio::task::spawn_blocking(move || copy(&self.connection, &mut open(&target)?)).await.map_err(storage)??;
        let mut file = tokio::fs::File::open(&path).await.map_err(files::failed("read", &path))?;
        let mut chunk = vec![0; CHUNK];
        loop {
            let size = file.read(&mut chunk).await.map_err(files::failed("read", &path))?;
            stream.send(Bytes::new(&chunk[..size])).await?;
            if size == 0 {
                return Ok(());
            }
        }
    }

    pub async fn receive(scratch: &Scratch, stream: &mut Stream) -> Result<Self> {
        let (folder, path) = scratch.file()?;
        let mut file = tokio::fs::File::create(&path).await.map_err(files::failed("create", &path))?;
        loop {
            let chunk: ByteBuf = stream.receive().await?;
            if chunk.is_empty() {
                file.flush().await.map_err(files::failed("write", &path))?;
                return Ok(Self { connection: open(&path)?, _file: Some(folder) });
            }
            file.write_all(&chunk).await.map_err(files::failed("write", &path))?;
        }
    }
}

fn open(path: &Path) -> Result<Connection> {
    Connection::open(path).map_err(storage)
}
