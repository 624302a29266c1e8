//! A database's folder, as `web/host/storage.ts` describes it: in OPFS, or under Node on disk.

use std::rc::Rc;

use async_trait::async_trait;
use js_sys::futures::JsFuture;
use js_sys::{Array, Promise};
use quern_store::storage::{Directory, File, ReadAt};
use quern_store::{Code, Error, Result, error};
use wasm_bindgen::prelude::*;
use web_sys::{FileSystemReadWriteOptions, FileSystemSyncAccessHandle};

use crate::js::{error_from_js, text_member};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "object")]
    pub type Folder;
    #[wasm_bindgen(method, js_name = file)]
    fn stored_file(this: &Folder, name: &str, create: bool) -> StoredFile;
    #[wasm_bindgen(method, js_name = remove)]
    fn remove_file(this: &Folder, name: &str) -> Promise;
    #[wasm_bindgen(method, js_name = list)]
    fn names(this: &Folder, folder: &str, is_deep: bool) -> Promise;
    #[wasm_bindgen(method, js_name = rename)]
    fn rename_file(this: &Folder, from: &str, to: &str) -> Promise;
    #[wasm_bindgen(method, getter, js_name = epoch)]
    fn current_epoch(this: &Folder) -> Option<u32>;

    type StoredFile;
    #[wasm_bindgen(method)]
    fn handle(this: &StoredFile, will_write: bool) -> Option<FileSystemSyncAccessHandle>;
    #[wasm_bindgen(method)]
    fn reopen(this: &StoredFile) -> Promise;
    #[wasm_bindgen(method)]
    fn close(this: &StoredFile);
}

struct OpenFile {
    name: String,
    file: StoredFile,
    /// Reused, since making an object costs about as much as a small read.
    position: FileSystemReadWriteOptions,
}

fn quota_error(file: &str) -> Error {
    error!(Quota, "the storage quota or the disk is full; drop a table or free some space").in_file(file)
}

fn storage_error(thrown: &JsValue, verb: &str, file: &str) -> Error {
    if text_member(thrown, "name").is_some_and(|name| name == "QuotaExceededError") {
        return quota_error(file);
    }
    error_from_js(thrown, Code::Storage).context(format_args!("could not {verb} {file}")).in_file(file)
}

async fn settled(promise: Promise, verb: &str, file: &str) -> Result<JsValue> {
    JsFuture::from(promise).await.map_err(|thrown| storage_error(&thrown, verb, file))
}

impl Folder {
    async fn file(&self, name: &str, create: bool) -> Result<Option<Rc<dyn File>>> {
        // The file belongs to this future from the call on, so that it is closed even if the call is aborted.
        let (file, name) = (self.stored_file(name, create), name.to_owned());
        let file = OpenFile { name, file, position: FileSystemReadWriteOptions::new() };
        let exists = settled(file.file.reopen(), if create { "create" } else { "open" }, &file.name).await?;
        Ok(exists.is_truthy().then(|| Rc::new(file) as Rc<dyn File>))
    }
}

#[async_trait(?Send)]
impl Directory for Folder {
    async fn open(&self, name: &str) -> Result<Option<Rc<dyn File>>> {
        self.file(name, false).await
    }

    async fn create(&self, name: &str) -> Result<Rc<dyn File>> {
        let file = self
            .file(name, true)
            .await?
            .ok_or_else(|| error!(Storage, "could not create {name}: its folder is gone"))?;
        file.truncate(0).await.map(|()| file)
    }

    async fn remove(&self, name: &str) -> Result<()> {
        settled(self.remove_file(name), "remove", name).await.map(drop)
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        settled(self.rename_file(from, to), "write", to).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.list_under("", false).await
    }

    async fn list_under(&self, folder: &str, is_deep: bool) -> Result<Vec<String>> {
        let names: Array =
            settled(self.names(folder, is_deep), "list", "the database's folder").await?.unchecked_into();
        Ok(names.iter().filter_map(|name| name.as_string()).collect())
    }

    fn epoch(&self) -> Option<u64> {
        self.current_epoch().map(u64::from)
    }
}

impl OpenFile {
    /// A handle lasts only until the next `await`: another tab may then get the folder.
    async fn handle(&self, will_write: bool) -> Result<FileSystemSyncAccessHandle> {
        loop {
            if let Some(handle) = self.file.handle(will_write) {
                return Ok(handle);
            }
            if !settled(self.file.reopen(), "open", &self.name).await?.is_truthy() {
                return Err(error!(Storage, "{} has been removed", self.name).in_file(&self.name));
            }
        }
    }

    fn checked<T>(&self, verb: &str, outcome: Result<T, JsValue>) -> Result<T> {
        outcome.map_err(|thrown| storage_error(&thrown, verb, &self.name))
    }

    fn at(&self, offset: u64) -> &FileSystemReadWriteOptions {
        self.position.set_at_f64(offset as f64);
        &self.position
    }
}

#[async_trait(?Send)]
impl ReadAt for OpenFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let (handle, mut filled) = (self.handle(false).await?, 0);
        // A read may come back short before the end of the file.
        while filled < into.len() {
            let rest = &mut into[filled..];
            match self.checked("read", handle.read_with_u8_array_and_options(rest, self.at(offset + filled as u64)))?
                as usize
            {
                0 => break,
                count if count <= rest.len() => filled += count,
                _ => return Err(error!(Storage, "could not read {}", self.name).in_file(&self.name)),
            }
        }
        Ok(filled)
    }

    async fn length(&self) -> Result<u64> {
        Ok(self.checked("measure", self.handle(false).await?.get_size())? as u64)
    }
}

#[async_trait(?Send)]
impl File for OpenFile {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written =
            self.checked("write", self.handle(true).await?.write_with_u8_array_and_options(bytes, self.at(offset)))?;
        // At the quota, some browsers return a short count or an error number instead of throwing.
        if written == bytes.len() as f64 { Ok(()) } else { Err(quota_error(&self.name)) }
    }

    async fn flush(&self) -> Result<()> {
        self.checked("flush", self.handle(false).await?.flush())
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        self.checked("resize", self.handle(true).await?.truncate_with_f64(length as f64))
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.file.close();
    }
}
