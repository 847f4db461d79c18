import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createPatch } from 'diff';
import { applyPatches } from '../../scripts/build/patches.ts';

function createFixture(directory, installedText) {
  const [target, patchFile] = ['library.js', 'library.patch'].map((name) => join(directory, name));
  writeFileSync(target, installedText);
  writeFileSync(patchFile, createPatch(target, 'first\nthrow\nlast\n', 'first\nlast\n'));
  return { target, patchFile };
}

test('applies a patch once when it is called twice', () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'patches-'));
  const { target, patchFile } = createFixture(directory.path, 'first\nthrow\nlast\n');

  applyPatches([patchFile]);
  applyPatches([patchFile]);

  expect(readFileSync(target, 'utf8')).toBe('first\nlast\n');
});

test('throws, naming the patch, when the library has changed', () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'patches-'));
  const { patchFile } = createFixture(directory.path, 'first\nthrow again\nlast\n');

  expect(() => applyPatches([patchFile])).toThrow('library.patch no longer applies');
});
