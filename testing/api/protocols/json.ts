// The JSON protocols: REST-JSON (Lambda), which routes by path, and JSON 1.1 (ECS), which routes by a header.
import type { AwsError } from '../../account/errors.ts';
import type { HttpReply } from '../loopback.ts';
import type { Protocol } from '../service.ts';

interface InvokeOutput {
  readonly StatusCode?: number;
  readonly FunctionError?: string;
  readonly Payload?: unknown;
}

function buildJsonReply(body: unknown, status?: number, headers?: Record<string, string>): HttpReply {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(body) };
}

function serializeError({ code, message, status }: AwsError): HttpReply {
  return buildJsonReply({ __type: code, message }, status, { 'x-amzn-errortype': code });
}

export const JSON_1_1: Protocol = {
  parse({ headers, body }) {
    const name = headers['x-amz-target']?.toString().split('.').at(-1);
    return name ? { name, input: JSON.parse(body) as Record<string, unknown> } : undefined;
  },
  serializeResult: (_name, output) => buildJsonReply(output),
  serializeError: serializeError,
};

/**
 * `routes` maps each action to its method and path, such as `GET /2015-03-31/functions/{FunctionName}`. The input
 * contains the path labels, the query, `headers` and `body`. An output's `StatusCode` becomes the HTTP status, and its
 * `Payload` the body.
 */
export function createRestJsonProtocol(routes: Record<string, string>): Protocol {
  const patterns = Object.entries(routes).map(([name, route]) => ({
    name,
    pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, '(?<$1>[^/]+)')}/?$`),
  }));
  return {
    parse({ method, url, headers, body }) {
      for (const { name, pattern } of patterns) {
        const match = pattern.exec(`${method} ${url.pathname}`);
        if (!match) continue;
        const labels = Object.entries(match.groups ?? {}).map(
          ([key, text]) => [key, decodeURIComponent(text)] as const,
        );
        return { name, input: { ...Object.fromEntries([...url.searchParams, ...labels]), headers, body } };
      }
      return undefined;
    },
    serializeResult(_name, { StatusCode, FunctionError, ...output }: InvokeOutput) {
      const headers = FunctionError ? { 'x-amz-function-error': FunctionError } : undefined;
      return buildJsonReply('Payload' in output ? output.Payload : output, StatusCode, headers);
    },
    serializeError: serializeError,
  };
}
