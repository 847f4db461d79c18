// Converts an SDK error to one sentence with its cause and remediation.
import { ApiError } from '../../core/model/api-error.ts';
import { getErrorMessage } from '../errors.ts';

/** A pasted error may have been wrapped at any space. */
const UNUSABLE_ROLE = /\b(arn:[a-z-]+:iam::\d{12}:role\/[\w+=,.@/-]+)\s+is\s+invalid\s+or\s+cannot\s+be\s+assumed/;

export const findUnusableRoleArn = (message = ''): string | undefined => UNUSABLE_ROLE.exec(message)?.[1];

interface ErrorContext {
  readonly region: string;
  readonly profile?: string;
}

const formatCertificateError = (server: string, cause: string): string =>
  `The certificate of ${server} is not trusted (${cause}): behind a proxy that inspects TLS, set AWS_CA_BUNDLE.`;

const EXPIRED_CREDENTIALS_MESSAGE =
  'The AWS credentials have expired: sign in again, with aws sso login if you use that.';

/** The SDK throws the same error type for every credential provider failure, so only the message has the cause. */
function formatCredentialProviderError({ message }: ApiError, { profile }: ErrorContext): string {
  const cause = message.replace(/^.*?ProviderError \((?:Error: )?|\.?\)$/gs, '').replace(/\s+/g, ' ');
  if (/certificate/i.test(cause)) return formatCertificateError('the sign-in server', cause);
  if (/expired|sso login|UnauthorizedException/i.test(cause)) return EXPIRED_CREDENTIALS_MESSAGE;
  if (!cause.includes('from any providers')) {
    const hint = /Forbidden|AccessDenied/.test(cause)
      ? 'that you may use its account and role'
      : 'its settings, the network and any proxy';
    return `Signing in with the profile '${profile ?? 'default'}' failed (${cause}): check ${hint}.`;
  }
  return profile
    ? `The profile '${profile}' does not exist or has no credentials.`
    : 'No AWS credentials were found: pass --profile, or set them as for the AWS CLI.';
}

function formatApiError(error: ApiError, context: ErrorContext): string {
  const { kind, action, code, message } = error;
  if (code.endsWith('ProviderError')) return formatCredentialProviderError(error, context);
  // GetCallerIdentity needs no permission, so the denial is from assuming the profile's role.
  if (kind === 'denied' && action === 'sts:GetCallerIdentity')
    return `AWS denied the sign-in: ${message.replace(/^.*? failed: /, '')}.`;
  if (kind === 'denied') return `These credentials are not allowed to call ${action}.`;
  if (kind === 'transient' && /CERT|SIGNATURE|ISSUER/.test(code))
    return formatCertificateError(`the server for ${action}`, code);
  if (kind === 'transient')
    return `AWS did not respond to ${action} in ${context.region} (${code}): check the Region, the network and any proxy.`;
  if (kind === 'rejected')
    return findUnusableRoleArn(message)
      ? `${message}: create that role again, or pass another with --role-arn.`
      : `${message}.`;
  if (/expired/i.test(message)) return EXPIRED_CREDENTIALS_MESSAGE;
  return `AWS does not accept these credentials in ${context.region} (${code}): check them, and that the Region is enabled.`;
}

export function formatAwsError(error: unknown, context: ErrorContext): Error {
  if (error instanceof ApiError) return new Error(formatApiError(error, context), { cause: error });
  return error instanceof Error ? error : new Error(getErrorMessage(error));
}
