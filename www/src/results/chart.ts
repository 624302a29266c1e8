// A chart of a result, by Observable Plot.

import * as Plot from '@observablehq/plot';
import type { Column, Row } from 'quern';
import { type Choice, element, labelled, menu, note } from '../page/dom';
import { formatCount, formatValue, isNumeric, isTemporal } from '../page/format';
import type { Rows } from './grid';

/** The rows that each kind draws. More would be unreadable, and would hold up the page. */
const MOST_ROWS = { bars: 60, line: 3000, dots: 1000 };
const LABEL_CHARACTERS = 24;

type Kind = keyof typeof MOST_ROWS;

interface Design {
  kind: Kind;
  x: Column;
  y: Column;
  series?: Column;
}

const labelOf = (row: Row, { name }: Column): string => formatValue(row[name]);

function placeOf(row: Row, column: Column): string | number | Date | null {
  const value = row[column.name];
  if (value === null || value instanceof Date) return value;
  return isNumeric(column.type) ? Number(value) : labelOf(row, column);
}

function draw(result: Rows, { kind, x, y, series }: Design, width: number, height: number): Element {
  const rows = result.rows({ limit: MOST_ROWS[kind], dates: kind === 'bars' ? 'string' : 'Date' });
  // Values are given as arrays, as Plot would take a string for the name of a field.
  const channels = {
    x: rows.map((row) => (kind === 'bars' ? labelOf(row, x) : placeOf(row, x))),
    y: rows.map((row) => placeOf(row, y)),
    tip: true,
  };
  const colour = series ? { value: rows.map((row) => labelOf(row, series)), scale: true } : 'var(--accent)';
  const marks = {
    bars: () => Plot.barY(rows, { ...channels, fill: colour }),
    line: () => Plot.lineY(rows, { ...channels, stroke: colour, sort: channels.x }),
    dots: () => Plot.dot(rows, { ...channels, fill: colour, fillOpacity: 0.6 }),
  };
  const isBanded = kind === 'bars' || !(isNumeric(x.type) || isTemporal(x.type));
  const domain = [...new Set(channels.x)];
  const longest = Math.min(LABEL_CHARACTERS, Math.max(0, ...domain.map((value) => String(value).length)));
  const isSlanted = isBanded && domain.length * longest * 7 > width - 80;
  const tickFormat = (value: unknown) => String(value).slice(0, LABEL_CHARACTERS);
  const ticks = domain.filter((_, at) => at % Math.ceil((domain.length * 14) / width) === 0);
  return Plot.plot({
    width,
    height: Math.max(200, height - (series ? 50 : 10)),
    marginLeft: 70,
    marginBottom: isSlanted ? 44 + longest * 4 : 40,
    x: {
      label: x.name,
      ...(isBanded && {
        type: kind === 'bars' ? 'band' : 'point',
        domain,
        ticks,
        tickFormat,
        tickRotate: isSlanted ? -40 : 0,
      }),
    },
    y: { label: y.name, grid: true },
    color: series && { type: 'categorical', legend: new Set(rows.map((row) => labelOf(row, series))).size <= 20 },
    marks: [marks[kind](), kind === 'bars' ? Plot.ruleY([0]) : null],
  });
}

export function chartOf(result: Rows): HTMLElement {
  const { columns, numRows } = result;
  const measures = columns.filter(({ type }) => isNumeric(type));
  if (numRows === 0 || measures.length === 0) return note('A chart needs some rows, and a column of numbers.');
  const [x] = columns;
  const kind = isTemporal(x.type) ? 'line' : numRows > MOST_ROWS.bars && isNumeric(x.type) ? 'dots' : 'bars';
  const design: Design = { kind, x, y: measures.find((column) => column !== x) ?? x };

  const [area, cut] = [element('div', { className: 'chart', role: 'img' }), note('')];
  const redraw = () => {
    const most = MOST_ROWS[design.kind];
    cut.textContent = numRows > most ? `The first ${formatCount(most)} of ${formatCount(numRows)} rows.` : '';
    if (area.clientWidth === 0) return;
    area.ariaLabel = `${design.y.name} by ${design.x.name}, as ${design.kind}. The tab Rows has the figures.`;
    const chart = draw(result, design, area.clientWidth, area.clientHeight);
    area.replaceChildren(Object.assign(chart, { ariaHidden: 'true' }));
  };
  const choose = (label: string, role: 'x' | 'y' | 'series', among: readonly Column[], ...first: Choice[]) => {
    const choices = [...first, ...among.map(({ name }) => name)];
    const change = (chosen: string) => {
      Object.assign(design, { [role]: among.find(({ name }) => name === chosen) });
      redraw();
    };
    return labelled(label, menu(choices, design[role]?.name ?? '', change));
  };
  const kinds = menu(Object.keys(MOST_ROWS), kind, (chosen) => {
    design.kind = chosen as Kind;
    redraw();
  });
  new ResizeObserver(redraw).observe(area);
  const controls = [
    labelled('Kind', kinds),
    choose('Across', 'x', columns),
    choose('Up', 'y', measures),
    choose('Colour', 'series', columns, ['', 'none']),
  ];
  return element('div', { className: 'fill' }, element('div', { className: 'bar' }, ...controls, cut), area);
}
