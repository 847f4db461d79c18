import { devNull } from 'node:os';

/** The variables that point an AWS SDK or the AWS CLI at the simulator, and at nothing else. */
export function buildLoopbackEnvironment(endpoint: string, region: string, accessKey: string): Record<string, string> {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: accessKey,
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_REGION: region,
    AWS_DEFAULT_REGION: region,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
  };
}
