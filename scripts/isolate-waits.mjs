// Moves each `memory.atomic.wait32` of a module into a function that does nothing else.
//
// The baseline compiler of V8 11, which Node 20 has, spills that instruction's 32-bit address as 64 bits and so zeroes
// the neighbouring local. In `std::thread::park` that left a thread spinning for ever. In a function of its own the
// neighbour is never read again. The standard library and wasm-bindgen write these waits, so only the binary can change.

const [TYPES, FUNCTIONS, CODE] = [1, 3, 10];
/** The opcode and its alignment; an offset follows. */
const WAIT = Buffer.of(0xfe, 0x01, 0x02);
/** (i32, i32, i64) -> i32 */
const WAIT_TYPE = Buffer.of(0x60, 3, 0x7f, 0x7f, 0x7e, 1, 0x7f);
const [CALL, NOP, LOCAL_GET, END] = [0x10, 0x01, 0x20, 0x0b];

/** An unsigned LEB128 number, and where it ends. */
function readNumber(bytes, start) {
  let [value, end] = [0, start];
  do value += (bytes[end] & 0x7f) * 128 ** (end - start);
  while (bytes[end++] & 0x80);
  return [value, end];
}

function number(value) {
  return value < 128 ? Buffer.of(value) : Buffer.concat([Buffer.of(0x80 | (value & 0x7f)), number(value >>> 7)]);
}

const sized = (bytes) => Buffer.concat([number(bytes.length), bytes]);

function readSections(wasm) {
  const sections = [];
  for (let at = 8; at < wasm.length; ) {
    const [length, start] = readNumber(wasm, at + 1);
    sections.push({ id: wasm[at], body: wasm.subarray(start, start + length) });
    at = start + length;
  }
  return sections;
}

/** Adds an entry to a section and returns its position there. */
function append(section, entry) {
  const [count, start] = readNumber(section.body, 0);
  section.body = Buffer.concat([number(count + 1), section.body.subarray(start), entry]);
  return count;
}

export function isolateWaits(original) {
  const wasm = Buffer.from(original);
  const sections = readSections(wasm);
  const [types, functions, code] = [TYPES, FUNCTIONS, CODE].map((id) => sections.find((section) => section.id === id));
  const imported = WebAssembly.Module.imports(new WebAssembly.Module(wasm)).filter(({ kind }) => kind === 'function');

  // The same bytes can occur inside a constant. Only in a real wait does a wrong alignment get this complaint.
  const waits = [];
  for (let at = code.body.indexOf(WAIT); at >= 0; at = code.body.indexOf(WAIT, at + 1)) {
    code.body[at + 2] = 3;
    try {
      new WebAssembly.Module(wasm);
    } catch (error) {
      if (/alignment/.test(error.message)) waits.push(at);
    }
    code.body[at + 2] = 2;
  }
  if (waits.length === 0) return original;

  // A call takes no more bytes than the wait, so no function changes its length.
  const type = append(types, WAIT_TYPE);
  const bodies = waits.map((at) => {
    const wait = code.body.subarray(at, readNumber(code.body, at + WAIT.length)[1]);
    const body = Buffer.of(0, LOCAL_GET, 0, LOCAL_GET, 1, LOCAL_GET, 2, ...wait, END);
    wait.fill(NOP).set([CALL, ...number(imported.length + append(functions, number(type)))]);
    return body;
  });
  for (const body of bodies) append(code, sized(body));
  return Buffer.concat([wasm.subarray(0, 8), ...sections.flatMap(({ id, body }) => [Buffer.of(id), sized(body)])]);
}
