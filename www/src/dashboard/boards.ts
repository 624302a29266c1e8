// What each dashboard charts, and the queries that fill it.

export interface Dimension {
  label: string;
  /** A number, in SQL. */
  value: string;
  /** Where the first bin begins. The first and the last also take in what lies beyond them. */
  low: number;
  step: number;
  bins: number;
}

export interface Board {
  label: string;
  table: 'nyc_flights' | 'generated_rides';
  noun: string;
  dimensions: Dimension[];
}

/** The first and the last bin that are chosen, if any are. */
export type Brush = readonly [number, number] | undefined;

export const BOARDS: Board[] = [
  {
    label: '336,776 flights',
    table: 'nyc_flights',
    noun: 'flight',
    dimensions: [
      { label: 'Hour of departure', value: 'hour', low: 5, step: 1, bins: 19 },
      { label: 'Minutes late leaving', value: 'dep_delay', low: -20, step: 5, bins: 40 },
      { label: 'Minutes late arriving', value: 'arr_delay', low: -60, step: 5, bins: 48 },
      { label: 'Miles', value: 'distance', low: 0, step: 100, bins: 27 },
      { label: 'Month', value: 'month', low: 1, step: 1, bins: 12 },
    ],
  },
  {
    label: '10 million generated rides',
    table: 'generated_rides',
    noun: 'ride',
    dimensions: [
      { label: 'Hour', value: 'hour', low: 0, step: 1, bins: 24 },
      { label: 'Miles', value: 'miles', low: 0, step: 0.5, bins: 40 },
      { label: 'Minutes', value: 'minutes', low: 0, step: 2, bins: 35 },
      { label: 'Fare, dollars', value: 'fare', low: 0, step: 2, bins: 35 },
      { label: 'Tip, per cent', value: 'tip_percent', low: 0, step: 1, bins: 34 },
    ],
  },
];

export const edgeOf = ({ low, step }: Dimension, bin: number): number => low + bin * step;

function conditionsOf(dimension: Dimension, brush: Brush): string[] {
  if (!brush) return [];
  const { value, bins } = dimension;
  const bounds = [
    brush[0] > 0 && `${value} >= ${edgeOf(dimension, brush[0])}`,
    brush[1] < bins - 1 && `${value} < ${edgeOf(dimension, brush[1] + 1)}`,
  ].filter((bound) => bound !== false);
  return bounds.length > 0 ? bounds : [`${value} is not null`];
}

/** A query for each chart, of the rows that pass every brush but its own. */
export function queriesOf({ table, dimensions }: Board, brushes: readonly Brush[]): string[] {
  return dimensions.map(({ value, low, step }, chart) => {
    const conditions = dimensions.flatMap((other, at) => (at === chart ? [] : conditionsOf(other, brushes[at])));
    const where = conditions.length > 0 ? ` where ${conditions.join(' and ')}` : '';
    return `select floor((${value} - (${low})) / ${step}) as bin, count(*) as n from ${table}${where} group by 1`;
  });
}
