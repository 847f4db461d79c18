import { readdirSync, readFileSync } from 'node:fs';
import { zipSync } from 'fflate';

/** A zip stores local time, so a local date produces the same bytes in every time zone. */
const FIXED_ENTRY = { mtime: new Date(2020, 0, 1), os: 3, attrs: 0o100644 << 16 };

/** Deterministic, so that an unchanged handler is not uploaded or updated again. */
export function createZip(directory: string, names = readdirSync(directory)): Uint8Array {
  const files = names.toSorted().map((name) => [name, readFileSync(`${directory}/${name}`)] as const);
  return zipSync(Object.fromEntries(files), { level: 9, ...FIXED_ENTRY });
}
