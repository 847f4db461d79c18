import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { strFromU8, unzipSync } from 'fflate';
import { writeLicenses } from '../../scripts/build/licenses.ts';

const ROOT = join(__dirname, '..', '..');
const NOTICES = 'THIRD-PARTY-LICENSES.txt';
const shippedZip = readFileSync(join(ROOT, 'dist/templates/handler.zip'));
const tempDirectory = mkdtempSync(join(tmpdir(), 'zip-'));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

test.each(['Pacific/Kiritimati', 'America/Los_Angeles'])(
  'createZip returns the same bytes in time zone %s when file dates and modes differ',
  (TZ) => {
    const directory = join(tempDirectory, TZ);
    cpSync(join(ROOT, 'dist/handler'), directory, { recursive: true });
    utimesSync(join(directory, 'index.js'), 1e9, 1e9);
    chmodSync(join(directory, 'index.js'), 0o600);
    const script = "process.stdout.write(require('./scripts/build/zip.ts').createZip(process.argv[1]))";

    const zip = execFileSync(process.execPath, ['--eval', script, directory], {
      cwd: ROOT,
      env: { ...process.env, TZ },
    });

    expect(zip.equals(shippedZip)).toBe(true);
  },
);

test('handler.zip contains the handler and the licenses of its bundled packages', () => {
  const files = unzipSync(shippedZip);

  expect(Object.keys(files)).toEqual([NOTICES, 'index.js', 'libraries.js']);
  expect(strFromU8(files[NOTICES])).toMatch(/^@aws-sdk\/client-ec2 [^]*^@middy\/core /m);
});

describe('writeLicenses', () => {
  function buildNotices(packages) {
    const directory = mkdtempSync(join(tempDirectory, 'bundle-'));
    const inputs = Object.entries(packages).map(([name, { text, ...manifest }]) => {
      const packageDirectory = join(directory, 'node_modules', name);
      mkdirSync(packageDirectory, { recursive: true });
      writeFileSync(join(packageDirectory, 'package.json'), JSON.stringify({ name, version: '1.0.0', ...manifest }));
      if (text) writeFileSync(join(packageDirectory, 'LICENSE'), text);
      return join(packageDirectory, 'index.js');
    });
    writeLicenses(directory, inputs);
    return readFileSync(join(directory, NOTICES), 'utf8');
  }

  test('lists a text once when several packages share it', () => {
    const notices = buildNotices({
      a: { license: 'ISC', text: 'Same terms' },
      b: { license: 'ISC', text: 'Same\r\nterms' },
    });

    expect(notices).toBe('a 1.0.0 (ISC)\nb 1.0.0 (ISC)\n\nSame terms\n');
  });

  test('lists the Apache terms once, and each copyright notice, when only the appendixes differ', () => {
    const createPackage = (copyrightOwner) => ({
      license: 'Apache-2.0',
      text: `Terms\nEND OF TERMS AND CONDITIONS\n\nCopyright ${copyrightOwner}`,
    });

    const notices = buildNotices({ a: createPackage('A'), b: createPackage('B') });

    expect(notices.match(/Terms|Copyright ./g)).toEqual(['Terms', 'Copyright A', 'Copyright B']);
  });

  test('uses the standard text when a package has no license file', () => {
    expect(buildNotices({ a: { license: 'MIT', author: { name: 'Its authors' } } })).toContain(
      'Copyright (c) Its authors\n\nPermission is hereby granted',
    );
    expect(buildNotices({ a: { license: 'Apache-2.0' } })).toContain('Version 2.0, January 2004');
  });

  test('throws when a package has no license file and no standard text', () => {
    expect(() => buildNotices({ a: { license: 'Zlib' } })).toThrow('a has no license file');
  });
});
