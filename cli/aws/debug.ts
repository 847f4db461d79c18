// `--debug`: writes one line to standard error for each AWS API call.
import type { Connection } from '../../core/aws/client.ts';
import { escapeControlCharacters } from '../terminal.ts';

interface LoggedCall {
  readonly clientName?: string;
  readonly commandName?: string;
  readonly error?: Error;
  readonly metadata?: { readonly httpStatusCode?: number; readonly requestId?: string; readonly attempts?: number };
}

export function writeDebugLine(text: string): void {
  process.stderr.write(`${escapeControlCharacters(`debug: ${new Date().toISOString()} ${text}`)}\n`);
}

/** Omits the request and response bodies, because a function's environment variables may contain secrets. */
function logCall({ clientName, commandName, error, metadata = {} }: LoggedCall): void {
  if (!clientName || !commandName) return;
  const call = `${clientName.replace(/Client$/, '')} ${commandName.replace(/Command$/, '')}`;
  const { httpStatusCode = 'no response', requestId = 'none', attempts = 1 } = metadata;
  writeDebugLine(
    `${call}: ${httpStatusCode}${error ? ` ${error.name}` : ''}, attempts ${attempts}, request ID ${requestId}`,
  );
}

const ignoreEntry = (): void => undefined;

export const SILENT_LOGGER = { debug: ignoreEntry, info: ignoreEntry, warn: ignoreEntry, error: ignoreEntry };
export const DEBUG_LOGGER: Connection['logger'] = { ...SILENT_LOGGER, info: logCall, error: logCall };
