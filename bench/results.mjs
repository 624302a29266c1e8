// What a run has measured: figures, the answers to compare with, and failures.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { difference } from './compare.mjs';
import { isPeer } from './engines/modes.mjs';

export const RESULTS_FOLDER = fileURLToPath(new URL('results', import.meta.url));
const PEERS_FILE = join(RESULTS_FOLDER, 'peers.json');

const readPeers = () =>
  existsSync(PEERS_FILE) ? JSON.parse(readFileSync(PEERS_FILE, 'utf8')) : { figures: {}, answers: {} };

export function writeResult(name, value) {
  mkdirSync(RESULTS_FOLDER, { recursive: true });
  const path = join(RESULTS_FOLDER, name);
  writeFileSync(path, JSON.stringify(value));
  return path;
}

/** Names a piece of work on a table. Size and SQL are part of it, so a saved figure never stands in for other work. */
export const workOn = (table, what) => `${table.name} ${table.rows}: ${what.replace(/\s+/g, ' ')}`;

export class Results {
  date = new Date().toISOString();
  failures = [];
  /** The statements for which an answer of Quern's met a peer's, and all that Quern answered. */
  compared = new Set();
  answered = new Set();
  /** When the saved figures that were looked up had been measured. */
  savedDates = new Set();
  #figures = {};
  #answers = {};
  #saved;

  /** With `useSaved`, peers' figures and answers from earlier runs fill in for those that this run lacks. */
  constructor(useSaved) {
    this.#saved = useSaved ? readPeers() : { figures: {}, answers: {} };
  }

  set(work, mode, figure) {
    this.#figures[`${mode.name} | ${work}`] = { ...figure, engine: mode.engine, date: this.date };
  }

  get(work, mode) {
    const key = `${mode.name} | ${work}`;
    const figure = this.#figures[key] ?? this.#saved.figures[key];
    if (figure && figure.date !== this.date) this.savedDates.add(figure.date);
    return figure;
  }

  /** Throws unless `answer` agrees with the first one seen for the same statement on the same table. */
  check(table, sql, mode, answer) {
    const work = workOn(table, sql);
    this.#answers[work] ??= this.#saved.answers[work] ?? { mode: mode.name, engine: mode.engine, answer };
    const reference = this.#answers[work];
    const found = difference(answer, reference.answer, sql);
    if (found) throw new Error(`the answer differs from that of ${reference.mode}: ${found}`);
    if (isPeer(mode)) return;
    this.answered.add(work);
    if (isPeer(reference)) this.compared.add(work);
  }

  /** Runs `step`. If it throws, the run goes on, to fail at its end. */
  async attempt(label, step) {
    try {
      return await step();
    } catch (error) {
      const failure = `${label}: ${error.message.split('\n    at ')[0]}`;
      console.error(`FAILED ${failure}`);
      this.failures.push(failure);
      return undefined;
    }
  }

  /** Writes this run's JSON, adds its peers' part to what `--saved` reads, and returns the former's path. */
  save(environment) {
    const peers = readPeers();
    const ofPeers = (all) => Object.fromEntries(Object.entries(all).filter(([, entry]) => isPeer(entry)));
    writeResult('peers.json', {
      figures: { ...peers.figures, ...ofPeers(this.#figures) },
      answers: { ...peers.answers, ...ofPeers(this.#answers) },
    });
    const run = { date: this.date, environment, figures: this.#figures, failures: this.failures };
    return writeResult(`${this.date.replaceAll(':', '-')}.json`, run);
  }
}
