/** An error that AWS itself would return. */
export class AwsError extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

/** Thrown for a feature that the simulator lacks, because an invented response would prove nothing. */
export class UnsupportedFeatureError extends AwsError {
  constructor(feature: string) {
    super('NotModelled', `The simulator does not model ${feature}.`);
  }
}

export function createThrottlingError(service: string): AwsError {
  if (service === 'ec2') return new AwsError('RequestLimitExceeded', 'Request limit exceeded.', 503);
  if (service === 'lambda') return new AwsError('TooManyRequestsException', 'Rate exceeded', 429);
  return new AwsError('Throttling', 'Rate exceeded');
}

export const createDryRunError = (): AwsError =>
  new AwsError('DryRunOperation', 'Request would have succeeded, but DryRun flag is set.', 412);

const DENIAL_CODES: Record<string, string> = {
  ec2: 'UnauthorizedOperation',
  lambda: 'AccessDeniedException',
  events: 'AccessDeniedException',
  sns: 'AuthorizationError',
};

/** `action` is an IAM action, such as `ec2:DescribeInstances`. */
export function createAccessDeniedError(action: string): AwsError {
  const [service = ''] = action.split(':');
  return new AwsError(DENIAL_CODES[service] ?? 'AccessDenied', `You are not authorized to perform: ${action}`, 403);
}
