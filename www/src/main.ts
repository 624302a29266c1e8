import { type Database, open, QuernError } from 'quern';
import { cancel, perform } from './activity';
import { byId } from './dom';
import { currentSql, startEditor } from './editor';
import { counted } from './format';
import { onFiles } from './sources';
import { Workspace } from './workspace';

async function openDatabase(signal: AbortSignal): Promise<Database> {
  try {
    return await open({ name: 'demo', signal });
  } catch (error) {
    // Some private windows have no OPFS. The page's header says so.
    if (error instanceof QuernError && error.code === 'storage') return open({ storage: 'memory', signal });
    throw error;
  }
}

function listen(workspace: Workspace): void {
  const run = () => workspace.run(currentSql());
  byId('run').onclick = run;
  byId('pick').onclick = () => byId('files').click();
  byId('sample').onclick = () => workspace.importSample();
  onFiles((files) => workspace.importFiles(files));
  document.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !event.repeat) {
      event.preventDefault();
      run();
    }
  });
}

startEditor();
byId('cancel').onclick = cancel;
document.addEventListener('keydown', ({ key }) => key === 'Escape' && cancel());

await perform('Starting…', async ({ signal }) => {
  const db = await openDatabase(signal);
  const { threads, storage } = db.info;
  const kept = storage === 'memory' ? 'no storage here, so tables go on reload' : 'tables are kept in this browser';
  byId('engine').textContent = `${counted(threads, 'thread')}; ${kept}`;
  const workspace = new Workspace(db);
  listen(workspace);
  return (await workspace.refresh()) ? 'Ready' : 'Open a file, or load the sample';
});
