// Builds the handlers for review: our code is unminified and separate from the libraries.
import { readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import type { BuildOptions, StdinOptions } from 'esbuild';
import { bundle, dropUnusedSchemas, bundleToString } from './bundle.ts';
import { writeLicenses } from './licenses.ts';

export const HANDLER_DIRECTORY = 'dist/handler';
export const SAFETY_NET_DIRECTORY = 'dist/safety-net';

const createBanner = (text: string): { js: string } => ({ js: `// ${text}` });

const OWN_CODE_OPTIONS = {
  packages: 'external',
  banner: createBanner("eni-janitor's own code. A comment names the source file of each part."),
} as const;

export async function buildHandler(): Promise<void> {
  const options = { ...OWN_CODE_OPTIONS, entryPoints: ['lambda/index.ts'] };
  const { code, stdin } = await splitLibraries(options, 'require("./libraries.js").libraries');
  const inputs = await bundle({
    stdin,
    outfile: `${HANDLER_DIRECTORY}/libraries.js`,
    banner: createBanner('The libraries that index.js uses. THIRD-PARTY-LICENSES.txt gives their versions.'),
  });
  writeFileSync(`${HANDLER_DIRECTORY}/index.js`, code);
  writeLicenses(HANDLER_DIRECTORY, inputs);
}

/** The SDK's copies of the Apache License differ in their copyright notices, but each repeats 10 KB of the same terms. */
function omitRepeatedTerms(licenses: string): string {
  const printed = new Set<string>();
  return licenses.replace(/TERMS AND CONDITIONS FOR USE.*?END OF TERMS AND CONDITIONS/gs, (terms) => {
    const normalized = terms.replace(/\s+/g, ' ');
    if (printed.has(normalized)) return '(The terms and conditions are printed above.)';
    printed.add(normalized);
    return terms;
  });
}

/** One file, inlined in a template of at most 1 MB, so the libraries after our code are minified. */
export async function buildSafetyNet(): Promise<void> {
  const outfile = `${SAFETY_NET_DIRECTORY}/index.js`;
  const options = { ...OWN_CODE_OPTIONS, entryPoints: ['lambda/safety-net/index.ts'] };
  const { code, stdin } = await splitLibraries(options, 'libraries()');
  // keepNames, because errors are identified by class name.
  const minifyOptions = { minify: true, keepNames: true, lineLimit: 500, plugins: [dropUnusedSchemas] };
  writeLicenses(
    SAFETY_NET_DIRECTORY,
    await bundle({ ...minifyOptions, stdin, outfile, format: 'iife', globalName: 'bundled' }),
  );
  const licenses = readFileSync(`${SAFETY_NET_DIRECTORY}/THIRD-PARTY-LICENSES.txt`, 'utf8').replace(/[^\n -~]/g, '?');
  const parts = [
    code,
    '// The libraries, minified. Their versions and licenses follow them.',
    `function libraries() {\nif (libraries.loaded) return libraries.loaded;`,
    `${readFileSync(outfile, 'utf8')}return (libraries.loaded = bundled.libraries);\n}\n`,
    ...omitRepeatedTerms(licenses)
      .split('\n')
      .map((line) => `// ${line}`.trimEnd()),
  ];
  // CloudFormation would parse this string literal of ours as a dynamic reference.
  writeFileSync(outfile, `${parts.join('\n').replaceAll('{{resolve:', '{\\x7bresolve:')}\n`);
}

/** esbuild's output for an external import, such as `var import_p_map = __toESM(require("p-map"), 1);`. */
const EXTERNAL_IMPORT = /\b(import_\w+) = (?:__toESM\(require\("([^"]+)"\)(?:, 1)?\)|require\("([^"]+)"\))/g;

interface SplitBundle {
  /** Our code, unminified. */
  readonly code: string;
  /** An entry point whose export `libraries` has only the members that `code` uses. */
  readonly stdin: StdinOptions;
}

function formatLibrariesModule(membersByLibrary: Map<string, Set<string>>): string {
  const imports = [...membersByLibrary.keys()].map(
    (library, index) => `import * as library${index} from '${library}';`,
  );
  const entries = [...membersByLibrary].map(([library, names], index) => {
    const members = [...names].sort().map((name) => `${name}: library${index}.${name}`);
    return `'${library}': {\n${members.join(',\n')}\n}`;
  });
  return `${imports.join('\n')}\nexport const libraries = {\n${entries.join(',\n')}\n};`;
}

/** Bundles with `options`, and makes each external import read from the expression `librariesExpression`. */
export async function splitLibraries(options: BuildOptions, librariesExpression: string): Promise<SplitBundle> {
  const bundled = await bundleToString(options);
  const membersByLibrary = new Map<string, Set<string>>();
  const code = bundled.replace(EXTERNAL_IMPORT, (statement, variable: string, wrapped?: string, plain?: string) => {
    const library = wrapped ?? plain ?? '';
    if (isBuiltin(library)) return statement;
    const members = membersByLibrary.getOrInsert(library, new Set());
    for (const [member] of bundled.matchAll(new RegExp(`(?<=\\b${variable}\\.)[\\w$]+`, 'g'))) members.add(member);
    // Without __toESM, which would make `default` the whole module.
    return `${variable} = ${librariesExpression}["${library}"]`;
  });
  const contents = formatLibrariesModule(membersByLibrary);
  return { code, stdin: { contents, resolveDir: '.', sourcefile: 'what index.js uses' } };
}
