export const SECOND = 1000;
export const MINUTE = 60 * SECOND;

/** Time and randomness are injected, so that tests can use simulated time and deterministic jitter. */
export interface Clock {
  now(): number;
  sleep(ms: number): Promise<void>;
  /** Returns a number in the range [0, 1). */
  random(): number;
}

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: 60 * MINUTE };

/** Parses `30s`, `20m` or `1h` to milliseconds. Returns `undefined` for any other format. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit = ''] = /^(\d{1,6})([smh])$/.exec(text) ?? [];
  return UNITS[unit] && Number(amount) * UNITS[unit];
}

export const formatDuration = (ms: number): string =>
  ms < 90 * SECOND ? `${Math.round(ms / SECOND)} s` : `${Math.round(ms / MINUTE)} min`;
