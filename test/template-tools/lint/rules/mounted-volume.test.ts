import { checkText, CLEAR, fixText, NETWORK, buildResource, listFlaggedIds } from '../../support.ts';

const buildServer = (properties = 'SubnetId: !Ref SubnetA') =>
  buildResource('Server', 'AWS::EC2::Instance', properties);
const buildVolume = (id, ...attributes) =>
  buildResource(id, 'AWS::EC2::Volume', 'AvailabilityZone: !GetAtt Server.AvailabilityZone', ...attributes);
const buildAttachment = (id, ...attributes) =>
  buildResource(
    `${id}Mount`,
    'AWS::EC2::VolumeAttachment',
    `InstanceId: !Ref Server, VolumeId: !Ref ${id}, Device: /dev/${id}`,
    ...attributes,
  );
const DATA = buildVolume('Data') + buildAttachment('Data');

test('an attachment to an instance of the stack is reported with an instruction', async () => {
  expect((await checkText(NETWORK + buildServer() + DATA)).findings).toMatchObject([
    { id: 'DataMount', edits: [], fix: expect.stringContaining('Volumes property of Server') },
  ]);
});

test('an attachment that is retained, or whose instance is external, is not reported', async () => {
  expect(await listFlaggedIds(NETWORK + buildServer() + buildAttachment('Data', 'DeletionPolicy: Retain'))).toEqual(
    CLEAR,
  );
  expect(await listFlaggedIds(`Parameters: { Server: {} }\nResources:${buildAttachment('Data')}`)).toEqual(CLEAR);
});

test('the finding warns that its fix can replace the instance, and --fix leaves it', async () => {
  const { findings, text } = await fixText(NETWORK + buildServer() + DATA);

  expect(findings).toMatchObject([{ reason: expect.stringContaining('can replace the live instance') }]);
  expect(text).toBe(NETWORK + buildServer() + DATA);
});
