import { globSync, readFileSync } from 'node:fs';
import { applyPatch, parsePatch, reversePatch } from 'diff';
import writeFileAtomic from 'write-file-atomic';

/** Applies `patches/*.patch` to node_modules, unless they are already applied. Throws if a hunk no longer matches. */
export function applyPatches(patchFiles = globSync('patches/*.patch')): void {
  for (const patchFile of patchFiles) {
    for (const patch of parsePatch(readFileSync(patchFile, 'utf8'))) {
      const target = String(patch.oldFileName);
      const original = readFileSync(target, 'utf8');
      const patched = applyPatch(original, patch);
      // Replacing the file, instead of writing into it, leaves a package manager's hard-linked store unchanged.
      if (patched !== false) writeFileAtomic.sync(target, patched);
      else if (applyPatch(original, reversePatch(patch)) === false) {
        throw new Error(
          `${patchFile} no longer applies to ${target}. Update the patch, or delete it if it is obsolete.`,
        );
      }
    }
  }
}
