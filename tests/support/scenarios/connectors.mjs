// What must hold with every connector. Each check is given a database that has one as `shop`, and `fill` has run.

import { refused, rowsOf, same, scalar } from './check.mjs';

const ODD = `it's "?" -- $1`;

/** `types` has the outside database's names for text and for bytes. */
export async function fill(db, { text, bytes }) {
  const script = `=connect("shop")
>A1.execute("create table items (id bigint, \\"odd \\"\\"name\\" ${text}, price decimal(10,2), weight double precision, code ${bytes})")
for rows	>A1.execute("insert into items values (?, ?, ?, ?, ?)",A3(1),A3(2),A3(3),A3(4),A3(5))`;
  const rows = [
    [1, 'é', 1.5, 0.25, Uint8Array.of(0, 255)],
    [2, ODD, 20.25, 0, null],
    [2n ** 62n + 1n, null, null, null, null],
  ];
  await db.spl(script, { params: { rows } });
}

export const checks = {
  async 'a table is read with every digit and byte'(db) {
    same(await rowsOf(db, 'from shop.items order by id'), [
      { id: 1n, 'odd "name': 'é', price: 1.5, weight: 0.25, code: Uint8Array.of(0, 255) },
      { id: 2n, 'odd "name': ODD, price: 20.25, weight: 0, code: null },
      { id: 2n ** 62n + 1n, 'odd "name': null, price: null, weight: null, code: null },
    ]);
    same(await scalar(db, 'select count(*) from shop.items'), 3);
  },

  async 'columns and simple filters are left to the outside database'(db) {
    const sql = `select weight from shop.items where id in (1, 2) and "odd ""name" = ? and "odd ""name" < 'z'`;
    const asked = 'select "id", "odd ""name", "weight" from "items" where "id" in (?, ?) and "odd ""name" = (?)';
    same(/Ask shop: (.*)/.exec(await db.explain(sql, [ODD]))[1], asked);
    same(await rowsOf(db, sql, [ODD]), [{ weight: 0 }]);
    same(await scalar(db, 'select count(*) from shop.items where id > 2 or "odd ""name" is null or id = 1'), 2);
  },

  async 'outside rows are joined with local ones'(db) {
    await db.import('sold', { item: [1, 2, 2, 9], units: [1, 2, 3, 4] }, { replace: true });
    const sql = 'select id, sum(units) units from sold join shop.items on item = items.id group by id order by id';
    same(await rowsOf(db, sql), [
      { id: 1, units: 1 },
      { id: 2, units: 5 },
    ]);
  },

  async 'a script queries, with its values bound'(db) {
    const script = `=connect@l("shop")
=A1.query("select id as \\"ID\\", '?' as mark from items where id < ? and weight >= ? order by id",3,0.1)
=A1.query@i("select id from items where id < ? order by id",3)	=A1.query@1("select min(id), count(*) from items")
=A1.query("select id from items where id < 0")	=A1.cursor@x("select weight from items").total(sum(weight))
return A2,A3,B3,A4.len(),A4.fname(),B4`;
    same(await db.spl(script), [[{ id: 1, mark: '?' }], [1, 2], [1, 3], 0, ['id'], 0.25]);
  },

  async 'an error names the connector, and the next call works'(db) {
    await refused(db.spl('=connect("shop").query("select nothing from items")'), 'connector', /A1.*shop.*nothing/);
    await refused(db.spl('=connect("shop")\t>A1.close()\n=A1.query("select 1")'), 'closed', /A2/);
    await refused(db.spl('=connect("store")'), 'not_found', /store/);
    await refused(db.sql('from store.items'), 'not_found', /store\.items/);
    same(await db.spl('=connect("shop").query@1("select 1 + 1")'), 2);
  },
};
