// `eni-janitor sweep`: deletes what the janitor would, with the user's credentials.
import { authenticate } from '../../aws/authentication.ts';
import { openSession } from '../../aws/session.ts';
import type { Output } from '../../output.ts';
import { buildOutput, buildStackListOutput } from '../../report/index.ts';
import { parseSweepOptions } from './options.ts';
import type { SweepOptions } from './options.ts';
import { toStackList, toTargetReport } from './result.ts';
import { SweepRun } from './run.ts';

export async function sweep(options: SweepOptions): Promise<Output> {
  const parsed = parseSweepOptions(options);
  const result = await new SweepRun(parsed, openSession(await authenticate(options))).run();
  if (parsed.pattern !== undefined) return buildStackListOutput(toStackList(result, parsed.pattern));
  return buildOutput({ ...toTargetReport(result), enabledOptIns: parsed.enabledOptIns });
}
