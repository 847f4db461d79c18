import { protect } from '../../../cli/commands/protect/index.ts';
import { simulateDeletion } from '../../../testing/index.ts';
import { STUCK_PROJECTS } from './projects.ts';
import { checkPath, saveDirectory } from '../support.ts';

test.each(STUCK_PROJECTS)(
  '%s fails to delete in the simulator, and deletes and passes check after the printed command',
  async (_, files) => {
    const directory = saveDirectory(files);
    const [, input, output] = /protect (\S+) --output (\S+)/.exec(
      (await checkPath(directory)).findings.find(({ rule }) => rule === 'no-janitor').fix,
    );
    expect(await simulateDeletion(input)).toMatchObject({ status: 'DELETE_FAILED' });

    await protect(input, { output });

    expect(await checkPath(directory)).toMatchObject({ exitCode: 0, findings: [], unchecked: [] });
    expect(await simulateDeletion(output)).toMatchObject({
      status: 'DELETE_COMPLETE',
      failures: [],
      orphanedInterfaces: [],
    });
  },
);
