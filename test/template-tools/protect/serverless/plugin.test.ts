import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { assertSucceeded } from '../../../../scripts/bench/programs.ts';
import { listen } from '../../../../testing/api/loopback.ts';
import { CLEAN, deployNetwork, getShippedPath, start } from '../../../templates/support.ts';
import { runServerless, loadPackagedTemplate, createService } from './support.ts';

async function buildPackage(change?) {
  const directory = createService(change);
  assertSucceeded(await runServerless(directory, ['package']));
  return loadPackagedTemplate(directory);
}

async function simulateServiceDeletion(source) {
  const simulation = await start();
  await deployNetwork(simulation);
  await simulation.deployTemplate('orders', source);
  return simulation.destroy('orders');
}

test('the example deletes with the plugin and fails without, and the plugin only adds to its template', async () => {
  const [without, withPlugin] = await Promise.all([
    buildPackage((settings) => delete settings.plugins),
    buildPackage(),
  ]);

  expect(await simulateServiceDeletion(withPlugin)).toMatchObject(CLEAN);
  expect(await simulateServiceDeletion(without)).toMatchObject({ status: 'DELETE_FAILED' });
  const [before, after] = [without, withPlugin].map(({ text }) =>
    JSON.parse(text.replace(/\d{13}-[\d:.TZ-]+/g, 'now')),
  );
  for (const name of Object.keys(after.Resources)) if (name.includes('Eni')) delete after.Resources[name];
  expect(after.Resources.WorkerLambdaFunction.DependsOn.pop()).toMatch(/^FunctionGroupEniGuard/);
  expect(after).toEqual(before);
});

test('a service with only imported subnets and security groups leaves no ENI', async () => {
  const source = await buildPackage((settings) => {
    settings.provider.vpc.securityGroupIds = [{ 'Fn::ImportValue': 'network-group-id' }];
    delete settings.resources;
  });

  expect(await simulateServiceDeletion(source)).toMatchObject(CLEAN);
});

test('a security group that the service names inside Fn::Sub gets its guard', async () => {
  const { text } = await buildPackage(({ provider }) => {
    provider.vpc.securityGroupIds = [{ 'Fn::Sub': '${FunctionGroup.GroupId}' }];
  });

  expect(JSON.parse(text).Resources.WorkerLambdaFunction.DependsOn).toContainEqual(
    expect.stringMatching(/^FunctionGroupEniGuard/),
  );
});

test('a bad setting ends the command with its name and the fix, and no stack trace', async () => {
  const directory = createService((settings) => (settings.custom = { eniJanitor: { patience: 25 } }));

  const { code, stdout, stderr } = await runServerless(directory, ['package']);

  expect(code).toBe(1);
  expect(stdout + stderr).toContain('custom.eniJanitor.patience must be from 1m to 55m, written like 90s or 25m');
  expect(stdout + stderr).not.toMatch(/^\s+at /m);
});

test("deploy uploads the handler to the key in the template, with the service's encryption settings", async () => {
  const directory = createService(
    ({ provider }) => (provider.deploymentBucket = { name: 'artifacts', serverSideEncryption: 'AES256' }),
  );
  const uploads = new Map();
  const buildXmlResponse = (action, result) => ({
    body: `<${action}Response><${action}Result>${result}</${action}Result></${action}Response>`,
  });
  // An account with an empty bucket and the stack. It rejects the API call that follows the uploads.
  const aws = await listen(({ method, url, headers, body }) => {
    if (method === 'PUT') uploads.set(decodeURIComponent(url.pathname), headers);
    if (method !== 'POST')
      return { headers: { 'x-amz-bucket-region': 'us-east-1' }, body: method === 'GET' ? '<Empty/>' : '' };
    const action = new URLSearchParams(body).get('Action');
    if (action === 'GetCallerIdentity')
      return buildXmlResponse(action, '<Account>111122223333</Account><Arn>arn:aws:iam::111122223333:root</Arn>');
    if (action === 'DescribeStacks')
      return buildXmlResponse(action, '<Stacks><member><StackStatus>CREATE_COMPLETE</StackStatus></member></Stacks>');
    return {
      status: 400,
      body: `<ErrorResponse><Error><Code>Refused</Code><Message>no ${action}</Message></Error></ErrorResponse>`,
    };
  });

  const { stdout, stderr } = await runServerless(directory, ['deploy'], aws.url).finally(() => aws.close());

  expect(stdout + stderr).toContain('no ValidateTemplate');
  const { S3Bucket, S3Key } = JSON.parse(loadPackagedTemplate(directory).text).Resources
    .EniJanitorHandlerFunctionE17D76C2.Properties.Code;
  expect(uploads.get(`/${S3Bucket}/${S3Key}`)).toMatchObject({
    'x-amz-server-side-encryption': 'AES256',
    'x-amz-meta-filesha256': createHash('sha256')
      .update(readFileSync(getShippedPath('handler.zip')))
      .digest('base64'),
  });
});
