import { Socket } from 'node:net';

interface Destination {
  readonly host?: string;
  readonly port?: number | string;
  readonly path?: string | null;
}

/** `connect` takes options, a port and a host, a path, or (from `net.connect`) a list that starts with options. */
function formatAddress(args: unknown[]): string {
  const [first, second] = args.flat();
  if (typeof first !== 'object') return [second, first].filter((part) => typeof part !== 'function').join(':');
  const { host = 'localhost', port, path } = first as Destination;
  return path ?? `${host}:${port}`;
}

/** Blocks every connection from this thread except to the simulator. */
export function guardNetwork(
  simulator: URL,
  onBlocked: (address: string) => void,
): { stopWaitingFor(localPort: number): void } {
  const open = new Set<Socket>();
  const connect = Reflect.get(Socket.prototype, 'connect') as (this: Socket, ...args: unknown[]) => Socket;

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]): Socket {
    const address = formatAddress(args);
    if (address === simulator.host) {
      open.add(this.once('close', () => open.delete(this)));
      return connect.apply(this, args);
    }
    onBlocked(address);
    // While it is connecting, writes are queued rather than failing with another error.
    Object.assign(this, { connecting: true });
    process.nextTick(() => this.destroy(new Error(`The simulator blocks connections to ${address}`)));
    return this;
  };

  return {
    stopWaitingFor(localPort) {
      for (const socket of open) if (socket.localPort === localPort) socket.unref();
    },
  };
}
