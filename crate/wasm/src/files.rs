//! The user's files in the database's folder.

use quern_engine::catalog::Path;
use quern_engine::{Call, Database};
use quern_store::Result;
use quern_store::storage::ByteStream;

pub const PIECE_BYTES: usize = 1 << 20;

/// Gives the file's length.
pub async fn write(database: &Database, path: &str, source: &mut dyn ByteStream, call: &Call) -> Result<u64> {
    let (mut draft, mut piece) = (database.draft_file(&Path::new(path)?, false).await?, Vec::new());
    let written = async {
        while source.read(&mut piece, PIECE_BYTES).await? > 0 {
            draft.write(&piece).await?;
            piece.clear();
            call.breathe().await?;
        }
        Ok(())
    };
    let (outcome, length) = (written.await, draft.end);
    draft.finish(outcome).await.map(|()| length)
}

/// The paths in a folder and in those below it.
pub async fn list(database: &Database, folder: &str) -> Result<Vec<String>> {
    let folder = Path::new(folder)?.to_string();
    database.list_files(&if folder.is_empty() { folder } else { folder + "/" }, true).await
}
