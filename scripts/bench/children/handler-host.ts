// Replaces Lambda's runtime. Arguments: the bundle, and optionally an event. Prints the load time in milliseconds.
import { createRequire } from 'node:module';

const TIMEOUT_MS = 900_000;

const [bundle = '', event] = process.argv.slice(2);
const { handler } = createRequire(bundle)(bundle) as { handler: (event: unknown, context: object) => Promise<unknown> };
console.log(performance.now());

const context = { logGroupName: 'janitor', getRemainingTimeInMillis: () => TIMEOUT_MS - performance.now() };
if (event) void handler(JSON.parse(event), context).then(() => process.exit());
