// The CLI resolves credentials, proxies and certificates as the AWS CLI does. Every server here is on loopback.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { generate } from 'selfsigned';
import { createAccessDeniedError } from '../../../testing/account/errors.ts';
import { listen } from '../../../testing/api/loopback.ts';
import { AWS_QUERY } from '../../../testing/api/protocols/query.ts';
import { createAccountTest, testInAccount, buildVpcConfig } from '../support/account.ts';

const HOST = '127.0.0.1';
const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };
const tempDirectory = mkdtempSync(join(tmpdir(), 'eni-janitor-'));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

function save(name, text) {
  writeFileSync(join(tempDirectory, name), text);
  return join(tempDirectory, name);
}

const AWS_CONFIG_FILE = save(
  'config',
  `[profile dev]
region=eu-west-3
aws_access_key_id=DEV
aws_secret_access_key=x
[profile admin]
role_arn=arn:aws:iam::111122223333:role/admin
source_profile=dev
mfa_serial=arn:aws:iam::111122223333:mfa/pat
`,
);

/** Proxies the simulator, and records the access key that signs each call. */
async function recordAccessKeys(sim, work) {
  const keys = [];
  const proxy = await listen((request) => {
    keys.push(/Credential=([^/]+)/.exec(request.headers.authorization)[1]);
    return sim.api.serve(request);
  });
  const result = await work({ AWS_ENDPOINT_URL: proxy.url, AWS_CONFIG_FILE }).finally(() => proxy.close());
  return { ...result, keys: [...new Set(keys)] };
}

test.each([
  ['access keys take precedence over AWS_PROFILE', '', { AWS_PROFILE: 'dev' }, 'KEYS'],
  ['--profile takes precedence over access keys', ' --profile dev', {}, 'DEV'],
  ['AWS_PROFILE applies without access keys', '', { AWS_PROFILE: 'dev', ...NO_KEYS }, 'DEV'],
  ['AWS_DEFAULT_PROFILE applies without access keys', '', { AWS_DEFAULT_PROFILE: 'dev', ...NO_KEYS }, 'DEV'],
])('%s, and the Region comes from the profile', (_, flag, variables, key) =>
  createAccountTest(async ({ sim, run, subnetId }) => {
    const env = { AWS_ACCESS_KEY_ID: 'KEYS', AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined, ...variables };

    const seen = await recordAccessKeys(sim, (more) => run(`explain --subnet ${subnetId}${flag}`, { ...env, ...more }));

    expect(seen).toMatchObject({ code: 0, keys: [key], stderr: '', stdout: expect.stringContaining('eu-west-3') });
  })(),
);

testInAccount(
  'prompts for an MFA code once, and reports a wrong or missing code',
  async ({ sim, start, clock, vpcId, journal }) => {
    function AssumeRole({ input, action }) {
      if (input.TokenCode !== '123456' || !input.SerialNumber.endsWith('mfa/pat'))
        throw createAccessDeniedError(action);
      const Expiration = new Date(clock.now + 3_600_000);
      return { Credentials: { AccessKeyId: 'ROLE', SecretAccessKey: 'x', SessionToken: 'y', Expiration } };
    }
    sim.api.add({ name: 'sts', protocol: AWS_QUERY, actions: { AssumeRole } });
    const enterMfaCode = (code) =>
      recordAccessKeys(sim, (env) => {
        const child = start(`explain --vpc ${vpcId} --profile admin`, env);
        child.stdin.end(code);
        return child.ended;
      });

    expect(await enterMfaCode('123456\n')).toMatchObject({
      code: 3,
      keys: ['DEV', 'ROLE'],
      stderr: 'Enter MFA code for arn:aws:iam::111122223333:mfa/pat: \n',
    });
    expect(journal.calls['sts:AssumeRole']).toBe(1);
    expect(await enterMfaCode('654321\n')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('denied the sign-in'),
    });
    expect(await enterMfaCode('')).toMatchObject({ code: 2, stderr: expect.stringContaining('needs an MFA code') });
  },
);

function pipeTo(port, socket) {
  const upstream = connect(port, HOST);
  socket.pipe(upstream).pipe(socket);
  socket.on('error', () => upstream.destroy());
  upstream.on('error', () => socket.destroy());
}

async function listenOnLoopback(server) {
  await once(server.listen(0, HOST).unref(), 'listening');
  return server.address().port;
}

/** Starts a TLS proxy to `url` with a self-signed certificate. */
async function startTlsProxy(url) {
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 2, value: 'localhost' }] }];
  const options = { algorithm: 'sha256', keyType: 'ec', extensions };
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], options);
  const server = createTlsServer({ cert, key }, (socket) => pipeTo(Number(new URL(url).port), socket));
  return { cert, tlsPort: await listenOnLoopback(server) };
}

testInAccount(
  'distinguishes an untrusted certificate, a denial and an expired session with IAM Identity Center',
  async (account) => {
    const start = 'http://127.0.0.1/start';
    const sso = `[profile sso]\nsso_start_url=${start}\nsso_region=eu-west-3\nsso_account_id=1\nsso_role_name=r\n`;
    mkdirSync(join(tempDirectory, '.aws/sso/cache'), { recursive: true });
    const token = JSON.stringify({ accessToken: 'dummy', expiresAt: '2099-01-01T00:00:00Z' });
    save(`.aws/sso/cache/${createHash('sha1').update(start).digest('hex')}.json`, token);
    let reply;
    const portal = await listen(() => reply);
    async function getError(status, type, url = portal.url) {
      reply = { status, headers: type ? { 'x-amzn-errortype': type } : {}, body: type ? '{"message":"No"}' : '<html>' };
      const env = { HOME: tempDirectory, AWS_CONFIG_FILE: save('sso-config', sso), AWS_ENDPOINT_URL_SSO: url };
      return (await account.json('explain --vpc vpc-0a --profile sso', env)).error;
    }
    const { tlsPort } = await startTlsProxy(portal.url);

    const errors = [
      await getError(403, 'ForbiddenException'),
      await getError(403),
      await getError(401, 'UnauthorizedException'),
      await getError(200, undefined, `https://localhost:${tlsPort}`),
    ];
    portal.close();

    const causes = [
      /Forbidden.*account and role/,
      /profile 'sso' failed.*any proxy/,
      /aws sso login/,
      /set AWS_CA_BUNDLE/,
    ];
    expect(errors).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  },
);

test.each([
  ['0.0.1', 0],
  ['example.test, .127.0.0.1', 0],
  ['*', 0],
  ['27.0.0.1', 1],
])('as in the AWS CLI, NO_PROXY=%s covers whole labels at the end of a host: exit %d', (NO_PROXY, code) =>
  createAccountTest(async ({ run, subnetId }) => {
    const proxy = await listen(() => ({ status: 403 }));

    const result = await run(`explain --subnet ${subnetId}`, { HTTP_PROXY: proxy.url, NO_PROXY });
    proxy.close();

    expect(result.code).toBe(code);
  })(),
);

testInAccount('honors HTTPS_PROXY, NO_PROXY and a CA bundle', async ({ sim, run, subnetId }) => {
  const { cert, tlsPort } = await startTlsProxy(sim.endpoint);
  let tunnels = 0;
  const proxy = createServer().on('connect', (_, socket) => {
    tunnels += 1;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeTo(tlsPort, socket);
  });
  const HTTPS_PROXY = `http://${HOST}:${await listenOnLoopback(proxy)}`;
  const AWS_CA_BUNDLE = save('ca.pem', cert);
  async function explain(env) {
    tunnels = 0;
    const result = await run(`explain --subnet ${subnetId}`, {
      AWS_ENDPOINT_URL: `https://localhost:${tlsPort}`,
      ...env,
    });
    return { ...result, proxied: tunnels > 0 };
  }

  expect(await explain({ HTTPS_PROXY, AWS_CA_BUNDLE })).toMatchObject({ code: 0, proxied: true });
  expect(await explain({ https_proxy: new URL(HTTPS_PROXY).host, AWS_CA_BUNDLE })).toMatchObject({
    code: 0,
    proxied: true,
  });
  expect(await explain({ HTTPS_PROXY, AWS_CA_BUNDLE, NO_PROXY: 'localhost' })).toMatchObject({
    code: 0,
    proxied: false,
  });
  expect(
    await explain({ AWS_CONFIG_FILE: save('ca-config', `[default]\nca_bundle=${AWS_CA_BUNDLE}\n`) }),
  ).toMatchObject({ code: 0 });
  expect(await explain({ HTTPS_PROXY })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('set AWS_CA_BUNDLE'),
  });
  expect(await explain({ AWS_CA_BUNDLE: join(tempDirectory, 'absent') })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cannot be read'),
  });
  expect(await explain({ AWS_CA_BUNDLE: AWS_CONFIG_FILE })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no PEM'),
  });
});

testInAccount(
  '--debug logs the caller and each API call, but no secret key or function environment variable',
  async (account) => {
    const { functions, placement, subnetId, run } = account;
    functions.put({
      FunctionName: 'mailer',
      VpcConfig: buildVpcConfig(placement),
      Environment: { Variables: { KEY: 'hunter2' } },
    });

    const { stdout, stderr } = await run(`explain --subnet ${subnetId} --debug --json`, {
      AWS_SECRET_ACCESS_KEY: 'hunter2',
    });

    expect(stderr).toMatch(/keys from the environment[^]*signed in as arn:[^]*Lambda ListFunctions: 200/);
    expect(stderr).not.toContain('hunter2');
    expect(JSON.parse(stdout).result).toBe('blocked');
  },
);
