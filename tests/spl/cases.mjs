// Runs scripts with known values. It needs nothing of Node, so that a page can run it too.

/** Dates, tables and numbers are compared as cases.jsonl spells them. */
function isSame(found, wanted) {
  if (typeof wanted === 'number' && typeof found !== 'boolean' && found !== null && typeof found !== 'object')
    return typeof found !== 'string' && Math.abs(Number(found) - wanted) <= 1e-9 * Math.abs(wanted);
  if (typeof wanted !== 'object' || wanted === null || typeof found !== 'object' || found === null)
    return found === wanted;
  const names = Object.keys(wanted);
  if (Array.isArray(found) !== Array.isArray(wanted) || Object.keys(found).join() !== names.join()) return false;
  return names.every((name) => isSame(found[name], wanted[name]));
}

/** From the text of cases.jsonl and of own.txt. */
export function parseCases(esproc, own) {
  const ofLine = (line) => {
    const { spl, expect } = JSON.parse(line);
    return expect?.error === true ? { spl, error: '' } : { spl, expect };
  };
  const ofBlock = (block) => {
    const lines = block.split('\n').filter((line) => line && !line.startsWith('-- '));
    const [last, spl] = [lines.pop(), lines.join('\n')];
    if (!last) return [];
    return last.startsWith('!!') ? { spl, error: last.slice(3) } : { spl, expect: JSON.parse(last.slice(3)) };
  };
  return [...esproc.trim().split('\n').map(ofLine), ...own.split('\n\n').flatMap(ofBlock)];
}

/** Gives an account of each case that fails. */
export async function runCases(db, cases) {
  const failures = [];
  for (const { spl, expect, error } of cases) {
    const outcome = await db.spl(spl, { decimals: 'number' }).then(
      (value) => ({ value: value?.toArrowIPC ? value.rows({ decimals: 'number' }) : value }),
      (failure) => ({ failure }),
    );
    const { value, failure } = outcome;
    const isGood = failure
      ? error !== undefined && failure.code !== 'internal' && failure.message.includes(error)
      : error === undefined && isSame(value, expect);
    const show = (_, member) => (typeof member === 'bigint' ? String(member) : member);
    if (!isGood) failures.push(`${spl}\n  gives ${failure?.message ?? JSON.stringify(value, show)}`);
    for (const path of await db.files.list()) await db.files.remove(path);
    for (const table of await db.tables()) await db.table(table).drop();
  }
  return failures;
}
