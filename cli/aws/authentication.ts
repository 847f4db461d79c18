// Resolves credentials and the Region as the AWS CLI does, so that a printed remediation runs in the same account and Region.
import { createInterface } from 'node:readline';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { fromEnv } from '@aws-sdk/credential-provider-env';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { buildClientConfig, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';
import type { AwsEnvironment } from '../../core/model/scope.ts';
import { UsageError } from '../errors.ts';
import { escapeControlCharacters } from '../terminal.ts';
import { DEBUG_LOGGER, writeDebugLine, SILENT_LOGGER } from './debug.ts';
import { createHttpAgents } from './http.ts';
import { formatAwsError } from './error-messages.ts';

export interface AuthenticationOptions {
  readonly profile?: string;
  readonly region?: string;
  readonly debug?: boolean;
}

export interface Authentication {
  /** All clients share these credentials, so that the MFA prompt or credential process runs once. */
  readonly connection: Connection;
  readonly env: AwsEnvironment;
  /** The value of `--profile`. */
  readonly profile?: string;
}

export function validateRegion(region: string): string {
  if (/^[a-z]+(-[a-z]+)+-\d+$/.test(region)) return region;
  throw new UsageError(`'${region.slice(0, 80)}' is not a Region, which looks like eu-west-1.`);
}

async function promptForMfaCode(device: string): Promise<string> {
  process.stderr.write(escapeControlCharacters(`Enter MFA code for ${device}: `));
  const lines = createInterface({ input: process.stdin });
  const firstLine = await lines[Symbol.asyncIterator]().next();
  lines.close();
  const code = firstLine.done ? '' : firstLine.value.trim();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  if (!/^\d{6}$/.test(code)) throw new UsageError('The profile needs an MFA code of six digits, on standard input.');
  return code;
}

/** @param fallbackRegion The Region to use if no option, environment variable or profile sets one. */
export async function authenticate(options: AuthenticationOptions, fallbackRegion?: string): Promise<Authentication> {
  const { env } = process;
  // Users cannot act on the bundled SDK's warning about Node.js versions.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  // The AWS CLI reads the two AWS_DEFAULT_ variables, and the SDK does not.
  const profile = options.profile ?? (env.AWS_PROFILE || env.AWS_DEFAULT_PROFILE || undefined);
  const requestedRegion = options.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined);
  const region =
    requestedRegion === undefined
      ? await new STSClient({ profile }).config.region().catch(() => fallbackRegion)
      : validateRegion(requestedRegion);
  if (!region) {
    const cause = profile ? `The profile '${profile}' does not exist or has no Region` : 'No Region is set';
    throw new UsageError(`${cause}: pass --region, or set AWS_REGION.`);
  }

  const agents = await createHttpAgents(profile);
  const base = { profile, region, agents, logger: options.debug ? DEBUG_LOGGER : undefined };
  const { requestHandler, logger } = buildClientConfig(base);
  // The AWS CLI's precedence is --profile, then access keys in the environment, then AWS_PROFILE. The SDK puts the keys last.
  const usesKeys = options.profile === undefined && Boolean(env.AWS_ACCESS_KEY_ID && env.AWS_SECRET_ACCESS_KEY);
  // Without a logger, the SDK warns when both a profile and access keys are set.
  const profileOptions = { profile, mfaCodeProvider: promptForMfaCode, logger: SILENT_LOGGER };
  const credentials = usesKeys
    ? fromEnv()
    : defaultProvider({ ...profileOptions, clientConfig: { requestHandler, logger } });
  const client = new STSClient(buildClientConfig({ ...base, credentials }, 3));
  if (options.debug)
    writeDebugLine(
      `signing in to ${region} with ${usesKeys ? 'keys from the environment' : `profile ${profile ?? 'default'}`}`,
    );

  const caller = await wrapSdkErrors('sts:GetCallerIdentity', () => client.send(new GetCallerIdentityCommand())).catch(
    (error: unknown) => Promise.reject(formatAwsError(error, { region, profile: usesKeys ? undefined : profile })),
  );
  if (options.debug) writeDebugLine(`signed in as ${caller.Arn}`);
  return {
    connection: { ...base, credentials: client.config.credentials },
    env: { partition: caller.Arn?.split(':')[1] ?? 'aws', region, accountId: caller.Account ?? '' },
    profile: options.profile,
  };
}
