//! What only a real worker can show: OPFS, the pool and the event loop. Run by `wasm-pack test`.

#![cfg(target_arch = "wasm32")]

use std::rc::Rc;

use js_sys::futures::JsFuture;
use js_sys::{Function, Promise};
use quern_engine::import::{ImportOptions, import_bytes};
use quern_engine::{Call, Cursor, Database, DatabaseOptions, Switches};
use quern_sql::Params;
use quern_store::Value;
use quern_store::storage::Directory;
use quern_wasm::{Folder, WorkerHost};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_dedicated_worker);

fn host() -> Rc<WorkerHost> {
    Rc::new(WorkerHost::new(Function::new_with_args("callback", "setTimeout(callback)")))
}

/// The least that a folder must do. It closes a handle at every third use, as when another tab keeps asking.
async fn folder(name: &str) -> Folder {
    let body = "return navigator.storage.getDirectory().then(async (root) => {
        const folder = await root.getDirectoryHandle(name, { create: true });
        const file = (name, create) => {
            let [handle, opening, uses] = [undefined, undefined, 0];
            const close = () => { handle?.close(); handle = undefined; };
            const open = async () => {
                handle ??= await (await folder.getFileHandle(name, { create }).catch(() => {}))?.createSyncAccessHandle();
                opening = undefined;
                return handle !== undefined;
            };
            const use = () => { if (handle && ++uses % 3 === 0) close(); return handle; };
            return { handle: use, reopen: () => (opening ??= open()), close };
        };
        return { file, epoch: 0, list: () => Array.fromAsync(folder.keys()), remove: (name) => folder.removeEntry(name) };
    })";
    let promise = Function::new_with_args("name", body).call1(&JsValue::UNDEFINED, &name.into()).unwrap();
    JsFuture::from(promise.unchecked_into::<Promise>()).await.unwrap().unchecked_into()
}

#[wasm_bindgen_test]
async fn files_keep_what_was_written() {
    let directory = folder("files").await;
    assert!(directory.open("a").await.unwrap().is_none());

    let file = directory.create("a").await.unwrap();
    file.write(3, b"hello").await.unwrap();
    file.flush().await.unwrap();
    drop(file);

    let file = directory.open("a").await.unwrap().unwrap();
    let mut bytes = [9; 10];
    assert_eq!(file.read(0, &mut bytes).await.unwrap(), 8);
    assert_eq!(&bytes[..8], b"\0\0\0hello");
    assert_eq!(file.read(1 << 33, &mut bytes).await.unwrap(), 0);
    file.truncate(4).await.unwrap();
    assert_eq!(file.length().await.unwrap(), 4);
    drop(file);

    assert_eq!(directory.create("a").await.unwrap().length().await.unwrap(), 0);
    assert_eq!(directory.list().await.unwrap(), ["a"]);
    directory.remove("a").await.unwrap();
    assert!(directory.list().await.unwrap().is_empty());
}

#[wasm_bindgen_test]
async fn a_table_outlives_its_database() {
    let call = Call::new(host(), Switches::default());
    let open = async || {
        let directory = Rc::new(folder("table").await);
        Database::open(directory, DatabaseOptions::default()).await.unwrap()
    };
    let csv: String = std::iter::once("n\n".to_owned()).chain((0..50_000).map(|n| format!("{n}\n"))).collect();
    let options = ImportOptions::default();
    import_bytes(&open().await, "t", &mut csv.as_bytes(), &options, call.clone(), &|_| {}).await.unwrap();

    let database = open().await;
    let query = quern_sql::plan(&database, "select count(*) from t where n % 10 = 3", &Params::None, &call).await;
    let batch = Cursor::open(&database, query.unwrap().plan, call).unwrap().next().await.unwrap().unwrap();
    assert_eq!(Value::at(&batch.columns[0], 0), Value::Int(5000));
}

/// One test, because a program can start its pool only once.
#[cfg(feature = "threads")]
#[wasm_bindgen_test]
async fn the_pool_runs_jobs_and_survives_a_panic() {
    use quern_engine::Host;
    use quern_engine::runtime::Task;

    JsFuture::from(quern_wasm::init_thread_pool(1)).await.unwrap();
    let host = host();
    host.set_threads(2);
    let call = Call::new(host.clone(), Switches::default());
    // The coordinator takes jobs only while it joins, so a job that is done before then ran on the pool.
    let on_pool = async |task: Task<Option<usize>>| {
        while !task.is_done() {
            host.pause().await;
        }
        call.join(task).await
    };

    // The test runner's hook can be called only on this thread.
    let hook = std::panic::take_hook();
    let panicked = on_pool(call.spawn(|| panic!("on thread {:?}", rayon::current_thread_index()))).await;
    std::panic::set_hook(hook);
    let error = panicked.unwrap_err();
    assert_eq!(error.code(), quern_store::Code::Internal);
    assert!(error.message().contains("on thread Some(0)"), "{error}");

    assert_eq!(on_pool(call.spawn(|| Ok(rayon::current_thread_index()))).await.unwrap(), Some(0));
}
