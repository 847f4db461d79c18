// The SDK clients, clock and CLI through which a run accesses a real or simulated account.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { EC2 } from '@aws-sdk/client-ec2';
import { Lambda } from '@aws-sdk/client-lambda';
import { S3 } from '@aws-sdk/client-s3';
import { STS } from '@aws-sdk/client-sts';
import { fromEnv } from '@aws-sdk/credential-provider-env';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const DIST = join(import.meta.dirname, '..', '..', 'dist');

export interface Clients {
  readonly cloudFormation: CloudFormation;
  readonly ec2: EC2;
  readonly lambda: Lambda;
  readonly logs: CloudWatchLogs;
  readonly s3: S3;
  readonly sts: STS;
}

/** `endpoint` means that AWS_ENDPOINT_URL is set, so the target may be an emulator. */
export type AcceptanceTarget = 'aws' | 'endpoint' | 'simulator';

export interface CommandResult {
  readonly code: number;
  readonly output: string;
}

export interface Connection extends Clients {
  readonly target: AcceptanceTarget;
  readonly region: string;
  now(): number;
  sleep(milliseconds: number): Promise<void>;
  /** Runs `eni-janitor` with these arguments, in this account and Region. */
  runCli(...args: string[]): Promise<CommandResult>;
}

interface ClientSettings {
  readonly region?: string;
  readonly endpoint?: string;
  readonly credentials?: { accessKeyId: string; secretAccessKey: string };
}

export function createClients(settings: ClientSettings): Clients {
  // The SDK has no timeouts by default.
  const requestHandler = { connectionTimeout: 10 * SECOND, requestTimeout: 2 * MINUTE, throwOnRequestTimeout: true };
  const config = { ...settings, maxAttempts: 10, requestHandler };
  return {
    cloudFormation: new CloudFormation(config),
    ec2: new EC2(config),
    lambda: new Lambda(config),
    logs: new CloudWatchLogs(config),
    s3: new S3(config),
    sts: new STS(config),
  };
}

export function runCommand(args: string[], region: string, env: NodeJS.ProcessEnv): Promise<CommandResult> {
  const argv = [join(DIST, 'cli', 'eni-janitor.js'), ...args, '--region', region];
  return new Promise((resolve) => {
    const child = execFile(process.execPath, argv, { env }, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode ?? 1, output: stdout || stderr }),
    );
  });
}

/** Resolves credentials, and the Region if `requestedRegion` is undefined, as the AWS CLI does. */
export async function connectToAws(requestedRegion?: string): Promise<Connection> {
  const { env } = process;
  // The SDK prefers AWS_PROFILE to these keys, so it could access a different account than the CLI.
  const credentials = env.AWS_ACCESS_KEY_ID && env.AWS_SECRET_ACCESS_KEY ? await fromEnv()() : undefined;
  const clients = createClients({ region: requestedRegion, credentials });
  const region = await clients.sts.config.region();
  return {
    ...clients,
    target: Object.keys(env).some((name) => name.startsWith('AWS_ENDPOINT_URL') && env[name]) ? 'endpoint' : 'aws',
    region,
    now: Date.now,
    sleep,
    runCli: (...args) => runCommand(args, region, env),
  };
}
