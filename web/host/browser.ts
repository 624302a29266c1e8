import { messageOf, QuernError } from '../errors.js';
import type { PartFile, Variant } from '../protocol.js';
import { browserThread } from './browser-thread.js';
import { opfs } from './opfs.js';
import type { Platform } from './platform.js';

// Bundlers find the package's other files by these exact `new URL(...)` and `new Worker(...)` spellings. The paths
// are those of dist/.
function engineUrl(variant: Variant): URL {
  return variant === 'threads'
    ? new URL('./quern-threads.wasm', import.meta.url)
    : new URL('./quern-single.wasm', import.meta.url);
}

const PART_URLS: Record<PartFile, () => URL> = {
  'quern-single-files.wasm': () => new URL('./quern-single-files.wasm', import.meta.url),
  'quern-threads-files.wasm': () => new URL('./quern-threads-files.wasm', import.meta.url),
  'quern-single-analytics.wasm': () => new URL('./quern-single-analytics.wasm', import.meta.url),
  'quern-threads-analytics.wasm': () => new URL('./quern-threads-analytics.wasm', import.meta.url),
  'quern-single-spl.wasm': () => new URL('./quern-single-spl.wasm', import.meta.url),
  'quern-threads-spl.wasm': () => new URL('./quern-threads-spl.wasm', import.meta.url),
  'quern-codecs.wasm': () => new URL('./quern-codecs.wasm', import.meta.url),
};

function startWorker(assets: string | URL | undefined): Worker {
  const script = assets === undefined ? otherOrigin() : asset(assets, 'worker.js');
  if (!script) return new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
  if (script.origin === location.origin) return new Worker(script, { type: 'module' });
  // A worker's own script must have the page's origin, but what it imports need not.
  const shim = new Blob([`import ${JSON.stringify(script)};`], { type: 'text/javascript' });
  return new Worker(URL.createObjectURL(shim), { type: 'module' });
}

/** The worker's address if the package was loaded as it is from another origin, such as a CDN. */
function otherOrigin(): URL | undefined {
  // Not `import.meta.url` itself, for which webpack writes a path on the machine that built the application.
  const engine = engineUrl('single');
  return engine.origin === location.origin ? undefined : new URL('worker.js', engine);
}

function asset(assets: string | URL, file: string): URL {
  return new URL(file, new URL(String(assets).replace(/\/?$/, '/'), globalThis.document?.baseURI ?? location.href));
}

async function compile(response: Response): Promise<WebAssembly.Module> {
  if (response.headers.get('content-type') === 'application/wasm') return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}

async function readModule(response: Response): Promise<Uint8Array> {
  const bytes = new Uint8Array(await response.arrayBuffer());
  if (String.fromCharCode(...bytes.subarray(0, 4)) !== '\0asm') throw new Error('it is no WebAssembly module');
  return bytes;
}

async function load<T>(url: URL, use: (response: Response) => Promise<T>): Promise<T> {
  let response: Response | undefined;
  try {
    response = await fetch(url);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await use(response);
  } catch (cause) {
    const isPage = response?.ok && response.headers.get('content-type')?.startsWith('text/html');
    const refused = cause instanceof WebAssembly.CompileError && !isPage;
    const reason = isPage ? 'the server answered with a web page' : messageOf(cause);
    const remedy = refused
      ? "Quern needs WebAssembly SIMD, and 'wasm-unsafe-eval' in a content security policy"
      : "serve the files of the package's dist folder, and give their address as the option assets";
    const message = `could not load ${url} (${reason}); ${remedy}`;
    throw new QuernError(refused ? 'unsupported' : 'network', message, { cause, file: url.href });
  }
}

export function browserPlatform(): Platform {
  // Only Chromium tells. Elsewhere a touch screen is the best sign of a phone or a tablet.
  const gigabytes = (navigator as { deviceMemory?: number }).deviceMemory ?? (navigator.maxTouchPoints > 1 ? 1 : 8);
  return {
    storage: opfs,
    resolveName: (name = 'default') => name,
    maxThreads: globalThis.crossOriginIsolated ? Number.POSITIVE_INFINITY : 1,
    cores: navigator.hardwareConcurrency || 1,
    memory: gigabytes * 2 ** 30,
    postsBlobs: true,
    compile: (variant, assets) =>
      load(assets === undefined ? engineUrl(variant) : asset(assets, `quern-${variant}.wasm`), compile),
    readPart: (file, assets) => load(assets === undefined ? PART_URLS[file]() : asset(assets, file), readModule),
    spawn: (assets) => browserThread(startWorker(assets)),
  };
}
