import {
  checkPath,
  checkText,
  CLEAR,
  fixText,
  GATEWAY,
  listFlaggedIds,
  NETWORK,
  saveDirectory,
  SERVICE,
} from '../support.ts';

const ZONES = `
  Fn::ForEach::Zones:
    - Zone
    - [a-1, b-2]
    - Subnet&{Zone}:
        Type: AWS::EC2::Subnet
        Properties: { VpcId: !Ref Vpc }`;
const WORKERS = `
      Worker&{Zone}:
        Type: AWS::Lambda::Function
        Properties:
          VpcConfig: { SubnetIds: [{ Ref: !Sub 'Subnet&{Zone}' }] }`;

test('a resource that an Fn::ForEach generates is reported at the line of its definition', async () => {
  const text = NETWORK + ZONES + WORKERS;
  const line = text.split('\n').indexOf('      Worker&{Zone}:') + 1;
  expect(await checkText(text)).toMatchObject({
    findings: [
      { id: 'Workera1', line },
      { id: 'Workerb2', line },
    ],
    unchecked: [],
  });
});

test('an Fn::ForEach may build a logical ID with Fn::Join', async () => {
  const workers = WORKERS.replace("!Sub 'Subnet&{Zone}'", "!Join ['', [Subnet, !Ref Zone]]");

  expect((await listFlaggedIds(NETWORK + ZONES.replace('a-1, b-2', 'A1') + workers)).flagged).toEqual(['WorkerA1']);
});

const buildAddresses = (more) => `Mappings: { Teams: { Red: { Hosts: [1, 2] } } }${NETWORK}${GATEWAY}
  Fn::ForEach::Teams:
    - Team
    - [Red]
    - Fn::ForEach::Hosts:
        - Host
        - !FindInMap [Teams, !Ref Team, Hosts]
        - Ip\${Team}\${Host}: { Type: AWS::EC2::EIP${more} }`;

test('a change inside an Fn::ForEach is described and not applied', async () => {
  const fix = expect.stringMatching(/Fn::ForEach.*add \[Attachment\] to IpRed\d\.DependsOn/);

  expect(await fixText(buildAddresses(''))).toMatchObject({
    text: buildAddresses(''),
    findings: [
      { id: 'IpRed1', fix },
      { id: 'IpRed2', fix },
    ],
  });
  expect(await listFlaggedIds(buildAddresses(', DependsOn: Attachment'))).toEqual(CLEAR);
});

test('nested Fn::ForEach loops that expand past the limit are rejected', async () => {
  const buildNested = (depth) =>
    depth ? `{ Fn::ForEach::L${depth}: [I, [a, b, c, d], ${buildNested(depth - 1)}] }` : '{}';

  expect(await checkText(`Resources: ${buildNested(30)}`)).toMatchObject({
    error: expect.stringContaining('expands through Fn::ForEach'),
  });
});

test.each([
  ['a string', `'${'${A}'.repeat(40_000)}'`],
  ['references', `[${'!Ref A, '.repeat(40_000)}]`],
])('a loop that expands %s to 1.6 GB is rejected by name, and the other files are checked', async (_, value) => {
  const loop = `Resources: { Fn::ForEach::A: [A, [${'y'.repeat(40_000)}], { Queue: { Type: AWS::SQS::Queue, Metadata: ${value} } }] }`;

  expect(await checkPath(saveDirectory({ 'loop.yaml': loop, 'service.yaml': `Resources:${SERVICE}` }))).toMatchObject({
    error: expect.stringContaining('loop.yaml expands through Fn::ForEach'),
    findings: [{ id: 'Service' }],
  });
});

test("a loop item's leading zero is preserved in a logical ID", async () => {
  expect((await listFlaggedIds(NETWORK + ZONES.replace('a-1, b-2', '01') + WORKERS)).flagged).toEqual(['Worker01']);
});
