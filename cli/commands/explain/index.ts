// `eni-janitor explain`: reports what blocks a deletion. It changes nothing.
import { openSession } from '../../aws/session.ts';
import { authenticate } from '../../aws/authentication.ts';
import { UsageError } from '../../errors.ts';
import type { Output } from '../../output.ts';
import { readReport } from '../../read-report.ts';
import { buildErrorReport, buildOutput } from '../../report/index.ts';
import { readTarget } from '../../target/options.ts';
import type { ExplainOptions } from '../../target/options.ts';
import { readPastedError } from '../../target/pasted-error.ts';
import { resolveTarget } from '../../target/resolve.ts';
import { StackWatcher } from './watch.ts';

export async function explain(options: ExplainOptions): Promise<Output> {
  const namedTarget = readTarget(options, '--error', options.error);
  const [watchedStack] = (options.watch && namedTarget?.ids.stack) || [];
  if (options.watch && !watchedStack)
    throw new UsageError('--watch needs a stack, because only a stack deletion can be followed.');
  const authentication = await authenticate(options);
  const session = openSession(authentication);
  try {
    if (watchedStack) return buildOutput(await new StackWatcher(authentication).watch(watchedStack));
    const target = namedTarget ?? (await readPastedError(options.error ?? '', session));
    return buildOutput(await readReport(await resolveTarget(target, session), session));
  } catch (error) {
    return buildOutput(buildErrorReport(session, error));
  }
}
