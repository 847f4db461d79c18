import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

const HOST = '127.0.0.1';
/** Tools such as Terraform open hundreds of connections at once. */
const BACKLOG = 2048;

export interface HttpRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
  readonly bytes: Buffer;
  readonly clientPort: number;
}

export interface HttpReply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  readonly body?: string;
}

export interface Loopback {
  readonly url: string;
  close(): void;
}

/** Listens on a free loopback port. If `handleRequest` returns `undefined`, the request hangs. */
export async function listen(
  handleRequest: (request: HttpRequest) => HttpReply | Promise<HttpReply | undefined>,
): Promise<Loopback> {
  // Idle connections are never closed, because a client on the virtual clock cannot measure real idle time.
  const server = createServer({ keepAliveTimeout: 0 });
  await once(server.listen(0, HOST, BACKLOG), 'listening');
  const url = `http://${HOST}:${(server.address() as AddressInfo).port}`;

  async function serveRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', headers, socket } = request;
    const bytes = await buffer(request);
    const clientPort = socket.remotePort ?? 0;
    const reply = await handleRequest({
      method,
      url: new URL(request.url ?? '/', url),
      headers,
      body: bytes.toString(),
      bytes,
      clientPort,
    });
    // An SDK would interpret the real date as clock skew.
    response.sendDate = false;
    if (reply) response.writeHead(reply.status ?? 200, reply.headers).end(reply.body);
  }

  server.on('request', (request, response) => void serveRequest(request, response).catch(() => response.destroy()));
  return { url, close: () => server.close().closeAllConnections() };
}
