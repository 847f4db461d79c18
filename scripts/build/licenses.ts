import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

export const LICENSES_FILE = 'THIRD-PARTY-LICENSES.txt';

interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly license: string;
  readonly author?: string | { readonly name: string };
}

interface BundledPackage extends Manifest {
  /** The contents of its license and notice files. Some packages have none. */
  readonly texts: string[];
}

/** For a package that declares a license and has no license file. Our LICENSE is the unmodified Apache text. */
const STANDARD_TEXTS: Record<string, string> = { 'Apache-2.0': 'LICENSE', MIT: 'scripts/build/mit-license.txt' };

const readText = (file: string): string => readFileSync(file, 'utf8').replaceAll('\r\n', '\n').trim();

function readPackage(directory: string): BundledPackage {
  const files = readdirSync(directory).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const manifest = JSON.parse(readText(`${directory}/package.json`)) as Manifest;
  return { ...manifest, texts: files.sort().map((file) => readText(`${directory}/${file}`)) };
}

function getStandardText({ name, license, author }: BundledPackage): string {
  const file = STANDARD_TEXTS[license];
  if (!file) throw new Error(`${name} has no license file. Add the text of ${license} to STANDARD_TEXTS.`);
  const holder = typeof author === 'string' ? author : author?.name;
  return readText(file).replace('<copyright holders>', holder ?? `the authors of ${name}`);
}

/** Writes the licenses of the packages in `inputs` to `directory`: each distinct text once, under its packages. */
export function writeLicenses(directory: string, inputs: readonly string[]): void {
  const directories = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const sections = new Map<string, { text: string; titles: string[] }>();
  for (const bundled of [...directories].sort().map(readPackage)) {
    const texts = bundled.texts.length > 0 ? bundled.texts : [getStandardText(bundled)];
    // Copies of the Apache License differ in the copyright line of their appendix, so the terms are a separate text.
    for (const text of texts.flatMap((whole) => whole.split(/(?<=END OF TERMS AND CONDITIONS)\s+/))) {
      const normalizedText = text.replace(/\s+/g, ' ');
      const section = sections.get(normalizedText) ?? { text, titles: [] };
      section.titles.push(`${bundled.name} ${bundled.version} (${bundled.license})`);
      sections.set(normalizedText, section);
    }
  }
  const notices = [...sections.values()].map(({ text, titles }) => `${titles.join('\n')}\n\n${text}`);
  writeFileSync(`${directory}/${LICENSES_FILE}`, `${notices.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`);
}
