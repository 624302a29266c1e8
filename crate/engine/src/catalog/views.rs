//! Views: queries that are kept by name, as text, in the database's root.

use quern_store::{Result, bail, same_name};

use super::Database;

impl Database {
    /// The text of a view, as of the last [`Database::refresh`].
    pub fn view(&self, name: &str) -> Option<String> {
        self.0.listing.views.borrow().iter().find(|(own, _)| same_name(own, name)).map(|(_, text)| text.clone())
    }

    pub fn view_names(&self) -> Vec<String> {
        self.0.listing.views.borrow().iter().map(|(name, _)| name.clone()).collect()
    }

    /// Makes, replaces or drops a view.
    pub async fn set_view(&self, name: &str, text: Option<&str>) -> Result<()> {
        if self.0.read_only {
            bail!(ReadOnly, "the database was opened with readOnly, so view \"{name}\" cannot be changed");
        }
        self.clear_leftovers().await?;
        if self.view(name).is_none() {
            self.check_new_name(name, "choose another name, or drop it first")?;
        }
        let _turn = self.0.turn.lock().await;
        self.0.listing.set_view(name, text).await.map_err(|failure| failure.error)?;
        self.announce(name);
        Ok(())
    }

    pub(super) fn refuse_view(&self, name: &str) -> Result<()> {
        if self.view(name).is_some() {
            bail!(Exists, "\"{name}\" is a view; DROP VIEW frees its name");
        }
        Ok(())
    }
}
