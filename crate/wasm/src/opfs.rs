//! A database's folder in OPFS, through sync access handles. Under Node the worker passes objects of the same shape.

use std::rc::Rc;

use async_trait::async_trait;
use js_sys::futures::JsFuture;
use js_sys::{IteratorNext, Promise};
use quern_store::storage::{Directory, File, ReadAt};
use quern_store::{Code, Error, Result, error};
use wasm_bindgen::prelude::*;
use web_sys::{
    FileSystemDirectoryHandle, FileSystemFileHandle, FileSystemGetFileOptions, FileSystemReadWriteOptions,
    FileSystemSyncAccessHandle,
};

use crate::host::{now, sleep};
use crate::js::{error_from_js, text_member};

/// The handles of a page that has just gone can outlive it by two seconds.
const PATIENCE_MS: f64 = 4000.0;
const RETRY_MS: f64 = 15.0;

const HELD: &str = "NoModificationAllowedError";
const MISSING: &str = "NotFoundError";

pub struct OpfsDirectory(FileSystemDirectoryHandle);

struct OpfsFile {
    name: String,
    handle: FileSystemSyncAccessHandle,
    /// Reused, since making an object costs about as much as a small read.
    position: FileSystemReadWriteOptions,
}

fn is_named(thrown: &JsValue, name: &str) -> bool {
    text_member(thrown, "name").is_some_and(|found| found == name)
}

fn quota_error(file: &str) -> Error {
    error!(Quota, "the storage quota or the disk is full; drop a table or free some space").in_file(file)
}

fn storage_error(thrown: &JsValue, verb: &str, file: &str) -> Error {
    if is_named(thrown, "QuotaExceededError") {
        quota_error(file)
    } else if is_named(thrown, HELD) {
        error!(Busy, "{file} is held by another tab or worker; close that and try again").in_file(file)
    } else {
        error_from_js(thrown, Code::Storage).context(format_args!("could not {verb} {file}")).in_file(file)
    }
}

async fn when_free(attempt: impl Fn() -> Promise) -> Result<JsValue, JsValue> {
    let deadline = now() + PATIENCE_MS;
    loop {
        match JsFuture::from(attempt()).await {
            Err(thrown) if is_named(&thrown, HELD) && now() < deadline => sleep(RETRY_MS).await,
            outcome => return outcome,
        }
    }
}

impl OpfsDirectory {
    pub fn new(handle: FileSystemDirectoryHandle) -> OpfsDirectory {
        OpfsDirectory(handle)
    }

    async fn file(&self, name: &str, create: bool) -> Result<OpfsFile, JsValue> {
        let options = FileSystemGetFileOptions::new();
        options.set_create(create);
        let entry = JsFuture::from(self.0.get_file_handle_with_options(name, &options)).await?;
        let entry: FileSystemFileHandle = entry.unchecked_into();
        let handle = when_free(|| entry.create_sync_access_handle()).await?.unchecked_into();
        Ok(OpfsFile { name: name.to_owned(), handle, position: FileSystemReadWriteOptions::new() })
    }

    async fn names(&self) -> Result<Vec<String>, JsValue> {
        let (keys, mut names) = (self.0.keys(), Vec::new());
        loop {
            let next: IteratorNext = JsFuture::from(keys.next()?).await?.unchecked_into();
            if next.done() {
                return Ok(names);
            }
            names.extend(next.value().as_string());
        }
    }
}

#[async_trait(?Send)]
impl Directory for OpfsDirectory {
    async fn open(&self, name: &str) -> Result<Option<Rc<dyn File>>> {
        match self.file(name, false).await {
            Ok(file) => Ok(Some(Rc::new(file))),
            Err(thrown) if is_named(&thrown, MISSING) => Ok(None),
            Err(thrown) => Err(storage_error(&thrown, "open", name)),
        }
    }

    async fn create(&self, name: &str) -> Result<Rc<dyn File>> {
        let file = self.file(name, true).await.map_err(|thrown| storage_error(&thrown, "create", name))?;
        file.truncate(0).await?;
        Ok(Rc::new(file))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        match when_free(|| self.0.remove_entry(name)).await {
            Err(thrown) if !is_named(&thrown, MISSING) => Err(storage_error(&thrown, "remove", name)),
            _ => Ok(()),
        }
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.names().await.map_err(|thrown| storage_error(&thrown, "list", "the database's folder"))
    }
}

impl OpfsFile {
    fn checked<T>(&self, verb: &str, outcome: Result<T, JsValue>) -> Result<T> {
        outcome.map_err(|thrown| storage_error(&thrown, verb, &self.name))
    }

    fn at(&self, offset: u64) -> &FileSystemReadWriteOptions {
        self.position.set_at_f64(offset as f64);
        &self.position
    }
}

#[async_trait(?Send)]
impl ReadAt for OpfsFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        // A read may come back short before the end of the file.
        while filled < into.len() {
            let rest = &mut into[filled..];
            let at = self.at(offset + filled as u64);
            match self.checked("read", self.handle.read_with_u8_array_and_options(rest, at))? as usize {
                0 => break,
                count if count <= rest.len() => filled += count,
                _ => return Err(error!(Storage, "could not read {}", self.name).in_file(&self.name)),
            }
        }
        Ok(filled)
    }
}

#[async_trait(?Send)]
impl File for OpfsFile {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.checked("write", self.handle.write_with_u8_array_and_options(bytes, self.at(offset)))?;
        // At the quota, some browsers return a short count or an error number instead of throwing.
        if written == bytes.len() as f64 { Ok(()) } else { Err(quota_error(&self.name)) }
    }

    async fn flush(&self) -> Result<()> {
        self.checked("flush", self.handle.flush())
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        self.checked("resize", self.handle.truncate_with_f64(length as f64))
    }

    async fn length(&self) -> Result<u64> {
        Ok(self.checked("measure", self.handle.get_size())? as u64)
    }
}

impl Drop for OpfsFile {
    fn drop(&mut self) {
        self.handle.close();
    }
}
