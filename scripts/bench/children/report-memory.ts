// Loaded with --require. Writes the peak resident memory in KiB and the CPU time in microseconds as the last line of standard error.
import { existsSync, readFileSync, writeSync } from 'node:fs';

const STATUS = '/proc/self/status';

process.on('exit', () => {
  // On Linux, maxRSS starts at the size of the parent that forked us.
  const ownPeak = existsSync(STATUS) ? /VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))?.[1] : undefined;
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  writeSync(2, `\n${ownPeak ?? maxRSS} ${userCPUTime + systemCPUTime}`);
});
