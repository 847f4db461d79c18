import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const readFile = (path) => readFileSync(join(__dirname, '../..', path), 'utf8');
/** esbuild starts each part of a bundle with its source's path. */
const listSources = (bundle) => bundle.match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm);

describe('the handler bundle', () => {
  const [ownCode, libraries] = ['index', 'libraries'].map((name) => readFile(`dist/handler/${name}.js`));

  test('has our code in index.js, unminified, and no library', () => {
    expect(listSources(ownCode).filter((path) => !/^(lambda|core)\//.test(path))).toEqual([]);
    expect(ownCode).toContain('\nfunction createHandler(');
  });

  test('has only libraries in libraries.js', () => {
    expect(listSources(libraries).filter((path) => !path.includes('node_modules/'))).toEqual([]);
  });

  test("includes the SDK's schema declarations unmodified", () => {
    expect(libraries).toMatch(/^var DeleteNetworkInterface\$ = \[/m);
  });

  test('requires only libraries.js and built-in modules', () => {
    const required = ownCode.match(/(?<=require\(")[^"]+/g).filter((name) => !name.startsWith('node:'));

    expect(new Set(required)).toEqual(new Set(['./libraries.js']));
  });

  test('includes only the SDK commands that it calls', () => {
    expect(libraries).toContain('DeleteNetworkInterfaceCommand');
    expect(libraries).not.toMatch(/TerminateInstancesCommand|DeleteFunctionCommand/);
  });
});

// Fails when the SDK changes how it declares its schemas, and dropUnusedSchemas no longer matches them.
test('the CLI includes only the schemas of the operations that it calls', () => {
  const bundle = globSync('dist/cli/*.js', { cwd: join(__dirname, '../..') })
    .map(readFile)
    .join();
  const hasSchema = (operation) => bundle.includes(`"${operation}"`);

  expect(['DeleteNetworkInterface', 'ListFunctions', 'GetTemplate'].filter((name) => !hasSchema(name))).toEqual([]);
  expect(['CreateTransitGateway', 'PublishLayerVersion', 'CreateStackSet'].filter(hasSchema)).toEqual([]);
});

// CloudFormation's limit is 1 MB.
test("the safety net's template is under 900 KB", () => {
  expect(Buffer.byteLength(readFile('dist/templates/safety-net.yaml'))).toBeLessThan(900_000);
});
