// An application's own worker, which holds the database.

import { open } from 'quern';

const db = await open({ name: 'in-worker', threads: 2 });
await db.import('t', { id: Int32Array.from({ length: 300_000 }, (_, row) => row) }, { replace: true });
const [total] = (await db.sql('select sum(id) from t where id in (from range(4))')).column(0);
postMessage({ ...db.info, total, script: await db.spl('=file("t").open().cursor().skip()') });
await db.close();
