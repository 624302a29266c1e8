import { type Database, open, QuernError } from 'quern';
import { cancel, perform } from './page/activity';
import { byId, isDialogOpen } from './page/dom';
import { counted } from './page/format';
import { startTheme } from './page/theme';

async function openDatabase(signal: AbortSignal): Promise<Database> {
  try {
    return await open({ name: 'demo', signal });
  } catch (error) {
    // Some private windows have no OPFS. The side bar says so.
    if (error instanceof QuernError && error.code === 'storage') return open({ storage: 'memory', signal });
    throw error;
  }
}

startTheme();
byId('cancel').onclick = cancel;
document.addEventListener('keydown', (event) => {
  // Esc first closes a dialog or the editor's suggestions.
  if (event.key === 'Escape' && !event.defaultPrevented && !isDialogOpen()) cancel();
});

perform('Starting…', async ({ signal }) => {
  // The editor downloads while the engine does.
  const [db, { Workbench }] = await Promise.all([openDatabase(signal), import('./workbench')]);
  byId('engine').textContent = counted(db.info.threads, 'thread');
  return (await new Workbench(db).start()) ? 'Ready' : 'Open a file, or load the sample';
});
