// One chart of a dashboard, with a range that is chosen by dragging or by two sliders.

import * as Plot from '@observablehq/plot';
import { clamp } from '../page/bins';
import { element, labelled, smallButton, styled } from '../page/dom';
import { formatCount } from '../page/format';
import { type Brush, type Dimension, edgeOf } from './boards';

const [HEIGHT, MARGIN] = [170, { marginLeft: 44, marginRight: 14, marginTop: 10, marginBottom: 22 }];

/** The next round number, so that the axis does not change with every move. */
function roundUp(count: number): number {
  const unit = 10 ** Math.floor(Math.log10(count || 1));
  return unit * ([1, 1.5, 2, 3, 4, 6, 8].find((step) => step * unit >= count) ?? 10);
}

export class Histogram {
  readonly root: HTMLElement;
  brush: Brush;
  counts: number[] = [];
  readonly #dimension: Dimension;
  readonly #onBrush: () => void;
  readonly #plot = element('div', { role: 'img' });
  readonly #range = element('span', { className: 'note' });
  readonly #chosen = element('div', { className: 'brush', hidden: true });
  readonly #track = styled(element('div', { className: 'track' }, this.#chosen), {
    inset: `${MARGIN.marginTop}px ${MARGIN.marginRight}px ${MARGIN.marginBottom}px ${MARGIN.marginLeft}px`,
  });
  readonly #sliders: HTMLInputElement[];
  /** Kept, as asking for it after another chart has been drawn would lay the page out again. */
  #width = 0;
  /** The end of the axis of counts, or zero if the chart must be made anew. */
  #top = 0;

  constructor(dimension: Dimension, onBrush: () => void) {
    this.#dimension = dimension;
    this.#onBrush = onBrush;
    const { label, bins } = dimension;
    this.#sliders = [0, 1].map((end) => {
      const oninput = () => {
        const [from, to] = this.#sliders.map(({ valueAsNumber }) => valueAsNumber);
        this.setBrush(end === 0 ? [from, Math.max(from, to)] : [Math.min(from, to), to]);
      };
      return element('input', { type: 'range', min: '0', max: String(bins - 1), oninput });
    });
    const sliders = ['From', 'To'].map((word, end) => labelled(word, this.#sliders[end]));
    for (const slider of this.#sliders) slider.ariaLabel = `${label}: ${slider.ariaLabel?.toLowerCase()}`;
    const clear = Object.assign(
      smallButton('Clear', () => this.setBrush(undefined)),
      { ariaLabel: `Clear ${label}` },
    );
    this.root = element(
      'figure',
      {},
      element('figcaption', { className: 'bar' }, element('span', {}, element('b', {}, label), this.#range), clear),
      element('div', { className: 'plot' }, this.#plot, this.#track),
      element('div', { className: 'bar sliders' }, ...sliders),
    );
    this.#track.onpointerdown = (event) => this.#startDrag(event);
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width === this.#width) return;
      this.#width = contentRect.width;
      this.#top = 0;
      this.draw(this.counts);
    }).observe(this.#plot);
    this.#showBrush();
  }

  setBrush(brush: Brush): void {
    if (String(brush) === String(this.brush)) return;
    this.brush = brush;
    this.#showBrush();
    this.#onBrush();
  }

  draw(counts: number[]): void {
    this.counts = counts;
    if (this.#width === 0 || counts.length === 0) return;
    const [dimension, most] = [this.#dimension, Math.max(...counts)];
    const tallest = `the tallest bar is at ${edgeOf(dimension, counts.indexOf(most))}, with ${formatCount(most)}`;
    this.#plot.ariaLabel = `${dimension.label}: ${most ? tallest : 'no rows'}`;
    const top = roundUp(most);
    if (top !== this.#top) {
      this.#top = top;
      this.#plot.replaceChildren(this.#chart());
      return;
    }
    // While the axes hold, moving the bars is far quicker than a new chart.
    const floor = HEIGHT - MARGIN.marginBottom;
    this.#plot.querySelectorAll('rect').forEach((bar, bin) => {
      const height = ((floor - MARGIN.marginTop) * counts[bin]) / top;
      bar.setAttribute('y', String(floor - height));
      bar.setAttribute('height', String(height));
    });
  }

  #chart(): Element {
    const [dimension, { counts }] = [this.#dimension, this];
    const edge = (shift: number) => counts.map((_, bin) => edgeOf(dimension, bin + shift));
    const chart = Plot.plot({
      ...MARGIN,
      width: this.#width,
      height: HEIGHT,
      x: { domain: [dimension.low, edgeOf(dimension, dimension.bins)], label: null, ticks: 6 },
      y: { domain: [0, this.#top], label: null, ticks: 4, tickFormat: '~s' },
      marks: [Plot.rectY(counts, { x1: edge(0), x2: edge(1), y2: counts, fill: 'var(--accent)', insetLeft: 1 })],
    });
    return Object.assign(chart, { ariaHidden: 'true' });
  }

  #showBrush(): void {
    const [dimension, { bins }] = [this.#dimension, this.#dimension];
    const [first, last] = this.brush ?? [0, bins - 1];
    this.#chosen.hidden = !this.brush;
    styled(this.#chosen, { left: `${(100 * first) / bins}%`, width: `${(100 * (last - first + 1)) / bins}%` });
    const words = [
      first > 0 ? `from ${edgeOf(dimension, first)}` : '',
      last < bins - 1 ? `under ${edgeOf(dimension, last + 1)}` : '',
    ];
    this.#range.textContent = words.filter(Boolean).join(', ');
    this.#sliders.forEach((slider, end) => {
      slider.valueAsNumber = [first, last][end];
      slider.ariaValueText = words[end] || 'no limit';
    });
  }

  /** A drag that begins inside the range moves it, and any other draws a new one. */
  #startDrag(start: PointerEvent): void {
    const [track, held, { bins }] = [this.#track, this.brush, this.#dimension];
    const { left, width } = track.getBoundingClientRect();
    const binAt = ({ clientX }: PointerEvent) => clamp(Math.floor(((clientX - left) / width) * bins), 0, bins - 1);
    const anchor = binAt(start);
    const follow = (event: PointerEvent) => {
      const bin = binAt(event);
      if (!held || anchor < held[0] || anchor > held[1])
        return this.setBrush([Math.min(anchor, bin), Math.max(anchor, bin)]);
      const shift = clamp(bin - anchor, -held[0], bins - 1 - held[1]);
      this.setBrush([held[0] + shift, held[1] + shift]);
    };
    track.setPointerCapture(start.pointerId);
    track.onpointermove = follow;
    track.onlostpointercapture = () => {
      track.onpointermove = null;
    };
    follow(start);
  }
}
