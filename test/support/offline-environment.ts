import { devNull } from 'node:os';
import { applyPatches } from '../../scripts/build/patches.ts';

/** A client that a test does not configure gets dummy credentials and a closed loopback port. */
export default function useOfflineEnvironment() {
  applyPatches();
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    // The CDK's validator adds seconds to each synthesis. test/templates runs it once.
    CDK_VALIDATION: 'false',
  });
}
