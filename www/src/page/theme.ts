import { byId } from './dom';
import { recall, remember } from './memory';

/** The page follows the system's light or dark, unless the user has chosen one. */
export function startTheme(): void {
  const [choice, system] = [byId<HTMLSelectElement>('theme'), matchMedia('(prefers-color-scheme: dark)')];
  const apply = () => {
    document.documentElement.dataset.theme = choice.value || (system.matches ? 'dark' : 'light');
  };
  choice.value = recall('theme') ?? '';
  choice.onchange = () => {
    remember('theme', choice.value);
    apply();
  };
  system.addEventListener('change', apply);
  apply();
}
