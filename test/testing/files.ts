import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const directory = mkdtempSync(join(tmpdir(), 'simulated-'));
afterAll(() => rmSync(directory, { recursive: true }));

let saved = 0;

/** Writes a template's text, or an object as JSON, and returns the path. */
export function saveTemplate(content, name = `template${saved++}.json`) {
  const file = join(directory, name);
  writeFileSync(file, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return file;
}

export const getFailedIds = ({ failures }) => failures.map(({ logicalId }) => logicalId).sort();
export const CLEAN = { status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [], notModelled: [] };
