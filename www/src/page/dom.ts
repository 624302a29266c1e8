export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no element #${id}.`);
  return found as T;
}

type Child = Node | string | false | undefined;

/** Makes an element. A string among `children` becomes a text node, so data is never read as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], 'innerHTML' | 'outerHTML'>>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export function styled<T extends HTMLElement>(target: T, style: Partial<CSSStyleDeclaration>): T {
  Object.assign(target.style, style);
  return target;
}

export function smallButton(label: string, onclick: () => void): HTMLButtonElement {
  return element('button', { type: 'button', className: 'small', onclick }, label);
}

export type Choice = string | readonly [value: string, label: string];

export function menu(choices: readonly Choice[], value: string, onchange?: (value: string) => void): HTMLSelectElement {
  const options = choices.map((choice) => (typeof choice === 'string' ? [choice, choice] : choice));
  const made = element('select', {}, ...options.map(([own, label]) => new Option(label, own, false, own === value)));
  made.onchange = () => onchange?.(made.value);
  return made;
}

export const labelled = (label: string, control: HTMLElement): HTMLElement =>
  element('label', {}, element('span', {}, label), Object.assign(control, { ariaLabel: label }));

export const note = (text: string): HTMLElement => element('p', { className: 'note' }, text);

/** A bar whose length shows a share of the whole. The figure must stand beside it as text. */
export const shareBar = (share: number): HTMLElement =>
  element('span', { className: 'share' }, styled(element('span', {}), { width: `${100 * Math.min(1, share || 0)}%` }));

export const isDialogOpen = (): boolean => document.querySelector('dialog[open]') !== null;

/** Greys a button out. Unlike `disabled`, this leaves the keyboard's focus where it is. */
export function setUsable(button: HTMLElement, usable: boolean): void {
  button.ariaDisabled = String(!usable);
}
