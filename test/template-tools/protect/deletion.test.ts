// Deploys and deletes the output of `protect` in the simulator.
import { join } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import { simulateDeletion } from 'eni-janitor/testing';
import { CLEAN, ROOT, getShippedPath, start } from '../../templates/support.ts';
import {
  EXAMPLES,
  readExample,
  listFiles,
  listIds,
  NESTED,
  protectInDirectory,
  protectText,
  saveDirectory,
  saveProject,
} from './support.ts';

/** Longer than CloudFormation retries a security group's deletion, so that a guard is required. */
const SLOW_LAMBDA = { eniReleaseDelayMs: 17 * 60_000 };
const OWN_VPC = readExample('cloudformation/own-vpc.yaml');

test.each(EXAMPLES)('%s, protected into another directory, deletes and leaves no ENI', async (path) => {
  const { file } = await protectInDirectory(saveProject({ 'template.yaml': readExample(path) }), {
    output: 'out/app.yaml',
  });

  expect(await simulateDeletion(file, { releaseAfter: Duration.minutes(1) })).toMatchObject(CLEAN);
});

test.each([
  ['cloudformation/own-vpc.yaml', 'DELETE_FAILED'],
  ['sam/given-network.yaml', 'DELETE_COMPLETE'],
])('%s leaves orphaned ENIs without protect', async (path, status) => {
  const result = await simulateDeletion(join(ROOT, 'examples', path));

  expect(result).toMatchObject({ status, orphanedInterfaces: expect.arrayContaining([expect.anything()]) });
});

test("an update that replaces the function's security group deletes the old one", async () => {
  const simulation = await start(SLOW_LAMBDA);
  await simulation.deployTemplate('service', (await protectText(OWN_VPC)).file);
  const [oldGroup] = simulation.getPhysicalIds('AWS::EC2::SecurityGroup');

  await simulation.deployTemplate('service', (await protectText(OWN_VPC.replaceAll('WorkerGroup', 'NewGroup'))).file);

  expect([...simulation.account.network.groups.keys()]).not.toContain(oldGroup);
});

test('a network and a service in nested templates delete, and an unchanged nested template is not copied', async () => {
  const { file, directory, exitCode, template } = await protectInDirectory(saveDirectory(NESTED), {
    output: 'out/app.yaml',
  });
  const simulation = await start(SLOW_LAMBDA);
  await simulation.deployTemplate('app', file);

  expect(await simulation.destroy('app')).toMatchObject(CLEAN);
  expect(exitCode).toBe(0);
  expect(listFiles(join(directory, 'out'))).toEqual([
    'app.Network.yaml',
    'app.Service.yaml',
    'app.yaml',
    'eni-janitor-handler.zip',
  ]);
  expect(template.Resources.Topics.Properties.TemplateURL).toBe('../topics.yaml');
});

test("a shared provider's token may be a parameter, which reaches the nested templates, and needs no zip", async () => {
  const files = { ...NESTED, 'template.yaml': `Parameters: { Token: { Type: String } }\n${NESTED['template.yaml']}` };
  const { file, directory, template } = await protectInDirectory(saveDirectory(files), {
    set: ['serviceToken=!Ref Token'],
  });
  const simulation = await start(SLOW_LAMBDA);
  await simulation.deployTemplate('provider', getShippedPath('provider.yaml'));
  const [provider] = simulation.account.functions.listAll();
  await simulation.deployTemplate('app', file, { Token: provider.FunctionArn });

  expect(await simulation.destroy('app')).toMatchObject(CLEAN);
  expect(listIds(template, 'AWS::Lambda::Function')).toEqual([]);
  expect(listFiles(directory)).not.toContain('eni-janitor-handler.zip');
});
