// A row of tabs, worked by pointer or by the arrow keys. Each names its panel in `aria-controls`.

import { byId } from './dom';

export class Tabs {
  readonly #tabs: HTMLElement[];
  readonly #onShow: (name: string) => void;
  current = '';

  /** `onShow` gets the `data-name` of the tab that comes to the front. */
  constructor(list: HTMLElement, onShow: (name: string) => void) {
    this.#tabs = [...list.querySelectorAll<HTMLElement>('[role=tab]')];
    this.#onShow = onShow;
    this.#tabs.forEach((tab, at, { length }) => {
      tab.onclick = () => this.show(tab.dataset.name);
      tab.onkeydown = (event) => {
        const next = { ArrowRight: at + 1, ArrowLeft: at + length - 1, Home: 0, End: length - 1 }[event.key];
        if (next === undefined) return;
        event.preventDefault();
        this.#tabs[next % length].focus();
        this.#tabs[next % length].click();
      };
    });
  }

  /** An unknown name shows the first. */
  show(name?: string): void {
    const chosen = this.#tabs.find((tab) => tab.dataset.name === name) ?? this.#tabs[0];
    for (const tab of this.#tabs) {
      tab.ariaSelected = String(tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      byId(tab.getAttribute('aria-controls') ?? '').hidden = tab !== chosen;
    }
    this.current = chosen.dataset.name ?? '';
    this.#onShow(this.current);
  }
}
