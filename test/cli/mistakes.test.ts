// Invalid arguments, credentials and Regions.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AwsError, createAccessDeniedError } from '../../testing/account/errors.ts';
import { createAccountTest } from './support/account.ts';

const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_SESSION_TOKEN: undefined };
const NO_REGION = { AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined };

const buildExpectedError = (code, cause) => ({
  code,
  stdout: '',
  stderr: expect.stringMatching(new RegExp(`^error: [^\\n]*${cause}[^\\n]*\\.\\n$`)),
});

test.each([
  ['explain', {}, 2, 'exactly one of'],
  ['explain app --vpc vpc-0a', {}, 2, 'exactly one of'],
  ['explain app --stack other', {}, 2, 'cannot be used with --stack'],
  ['explain app other', {}, 2, 'too many arguments'],
  ['sweep app --stacks pr-*', {}, 2, 'exactly one of'],
  ['sweep pr-*', {}, 2, 'needs --stacks'],
  ['sweep subnet-0123abcd', {}, 2, 'pass it with --subnet'],
  ['explain --vpc vpc-0a --watch', {}, 2, '--watch needs a stack'],
  ['explain --error app --watch', {}, 2, '--watch needs a stack'],
  ['scan --format sarif', {}, 2, 'text, json, markdown'],
  ['explain --vpc vpc-0a --stack app', {}, 2, 'exactly one of'],
  ['explain --vpc vpc-0a --vpc vpc-0b', {}, 2, 'takes one VPC'],
  ['explain --subnet subnet-0a sg-0a', {}, 2, "'sg-0a' is not a subnet ID"],
  ['explain --security-group sg-*', {}, 2, 'is not a security group ID'],
  ['sweep --vpc vpc-0a --wait 20', {}, 2, '30s, 20m or 1h'],
  ['sweep --vpc vpc-0a --also rds', {}, 2, 'service-interfaces'],
  ['sweep --vpc vpc-0a --retry-delete', {}, 2, 'needs --stack'],
  ['sweep --stack app --role-arn arn:aws:iam::111122223333:role/a', {}, 2, 'needs --retry-delete'],
  ['sweep --stack app --retry-delete --role-arn deploy', {}, 2, "not a role's ARN"],
  ['sweep --stacks pr-* --stack app', {}, 2, 'exactly one of'],
  ['sweep --stacks pr-[0-9]', {}, 2, 'not a pattern of stack names'],
  ['sweep --stacks ', {}, 2, 'not a pattern of stack names'],
  ['sweep --interface eni-0a --also guardduty', {}, 2, 'not for --interface'],
  ['explain --vpc vpc-0a --region europe', {}, 2, 'is not a Region'],
  ['explain --interface eni-attach-0a', {}, 2, 'is not a network interface ID'],
  ['scan --regions eu-west-1,europe', {}, 2, 'is not a Region'],
  ['scan --regions all,eu-west-1', {}, 2, 'either all or a list'],
  ['explain --vpc vpc-0a', NO_REGION, 2, 'pass --region'],
  ['explain --vpc vpc-0a', NO_KEYS, 1, 'No AWS credentials'],
  ['explain --vpc vpc-0a --profile absent', {}, 1, "profile 'absent'"],
  [
    'explain --vpc vpc-0a --region eu-west-1',
    {},
    1,
    'no VPC vpc-0a in account 111122223333, Region eu-west-1: it may already be deleted',
  ],
  ['sweep --stack absent --yes', {}, 1, 'no stack absent'],
])('%s prints a one-sentence error (%#)', (args, env, code, cause) =>
  createAccountTest(async ({ run }) => expect(await run(args, env)).toEqual(buildExpectedError(code, cause)))(),
);

test.each([
  [
    'GetCallerIdentity',
    new AwsError('ExpiredToken', 'The security token included in the request is expired', 403),
    'have expired',
  ],
  [
    'GetCallerIdentity',
    new AwsError('InvalidClientTokenId', 'The security token is invalid', 403),
    'that the Region is enabled',
  ],
  ['DescribeVpcs', createAccessDeniedError('ec2:DescribeVpcs'), 'not allowed to call ec2:DescribeVpcs'],
  ['DescribeVpcs', new AwsError('Unavailable', 'Sorry', 503), 'did not respond'],
])('an error from %s exits 1, in one JSON document (%#)', (name, error, cause) =>
  createAccountTest(async ({ sim, json, vpcId }) => {
    sim.faults.api = (call, respond) => {
      if (call.name === name) throw error;
      return respond();
    };

    expect(await json(`explain --vpc ${vpcId}`)).toMatchObject({
      code: 1,
      result: 'error',
      findings: [],
      deleted: [],
      error: expect.stringContaining(cause),
    });
  })(),
);

test('a profile supplies credentials and Region and is added to commands, and an expired SSO session is reported', () =>
  createAccountTest(async ({ json, run, network, placement, subnetId }) => {
    const HOME = mkdtempSync(join(tmpdir(), 'eni-janitor-'));
    const env = { ...NO_KEYS, ...NO_REGION, HOME, AWS_CONFIG_FILE: join(HOME, 'config') };
    const sso =
      'sso_start_url=http://127.0.0.1/start\nsso_region=eu-west-3\nsso_account_id=1\nsso_role_name=r\nregion=eu-west-3';
    writeFileSync(
      env.AWS_CONFIG_FILE,
      `[profile dev]\nregion=eu-west-3\naws_access_key_id=a\naws_secret_access_key=b\n[profile sso]\n${sso}\n`,
    );
    network.addEni(placement);

    const [dev, lapsed] = [
      await json(`explain --subnet ${subnetId} --profile dev`, env),
      await run(`explain --subnet ${subnetId} --profile sso`, env),
    ];
    rmSync(HOME, { recursive: true });

    expect(dev.findings[0].fix.argv.slice(-4)).toEqual(['--region', 'eu-west-3', '--profile', 'dev']);
    expect(lapsed).toEqual(buildExpectedError(1, 'aws sso login'));
  })());
