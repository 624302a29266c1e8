import { type Database, open, QuernError } from 'quern';

const db: Database = await open({ storage: 'memory' });
const { rows } = await db.import('t', [{ a: 1 }], { onProgress: ({ bytes }) => bytes.toFixed() });
const result = await db.sql('from t limit ?', [rows]);
result.rows<{ a: number }>()[0].a.toFixed();
for await (const batch of db.stream('from t')) new Blob([batch.toArrowIPC()]);
// @ts-expect-error: no such option
await open({ nmae: 'x' }).catch((error) => error instanceof QuernError && error.code === 'argument');
