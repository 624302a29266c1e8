// Real data: every flight that left New York in 2013. The file is the demo's sample.

const integers = (names) => Object.fromEntries(names.split(' ').map((name) => [name, 'integer']));

export const flights = {
  rows: 336_776,
  gzip: new URL('../../www/flights.csv.gz', import.meta.url),
  nullText: 'NA',
  columns: {
    ...integers('year month day dep_time sched_dep_time dep_delay arr_time sched_arr_time arr_delay'),
    carrier: 'text',
    flight: 'integer',
    tailnum: 'text',
    origin: 'text',
    dest: 'text',
    ...integers('air_time distance hour minute'),
    time_hour: 'timestamp',
  },
};
