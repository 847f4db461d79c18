import { Simulation } from '../../testing/simulation.ts';

const running = [];
afterEach(() => Promise.all(running.splice(0).map((simulation) => simulation.close())));

export async function start(options?) {
  const simulation = await Simulation.start(options);
  running.push(simulation);
  return simulation;
}

/** Returns a real SDK client, with retries disabled so that they cannot hide an error. */
export const createClient = (Client, simulation) =>
  new Client({
    endpoint: simulation.endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    maxAttempts: 1,
  });

export const createSource = (template, nested = {}) => ({
  text: JSON.stringify(template),
  findNested: (name) => createSource(nested[name]),
  findCode: () => undefined,
});

export const ref = (Ref) => ({ Ref });
export const getArn = (logicalId) => ({ 'Fn::GetAtt': [logicalId, 'Arn'] });

export const NETWORK = {
  Vpc: { Type: 'AWS::EC2::VPC' },
  Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId: ref('Vpc') } },
  Group: { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId: ref('Vpc'), GroupDescription: 'first' } },
};

export const WORKER = {
  Type: 'AWS::Lambda::Function',
  Properties: { VpcConfig: { SubnetIds: [ref('Subnet')], SecurityGroupIds: [ref('Group')] } },
};

/** Helpers for inline handlers, which have no SDK. The simulator reads only the credential scope of a signature. */
const PRELUDE = `
  const sleep = require('node:timers/promises').setTimeout;
  const call = (service, path, request) => fetch(process.env.AWS_ENDPOINT_URL + path, {
    method: 'POST',
    ...request,
    headers: { ...request.headers, authorization: 'Credential=' + process.env.AWS_ACCESS_KEY_ID + '/1/' + process.env.AWS_REGION + '/' + service + '/' },
  });
  const ec2 = async (form, signal) => {
    const text = await (await call('ec2', '/', { body: new URLSearchParams(form), signal })).text();
    return /<Code>(.*?)</.exec(text)?.[1] ?? 'OK';
  };
  const respond = (event, fields) => fetch(event.ResponseURL, {
    method: 'PUT',
    body: Buffer.from(JSON.stringify({
      Status: 'SUCCESS', PhysicalResourceId: 'id', StackId: event.StackId, RequestId: event.RequestId,
      LogicalResourceId: event.LogicalResourceId, ...fields,
    })),
  });`;

/** A function named `handler` whose handler has this body, and its role. */
export const createHandlerResources = (body, statements = []) => ({
  Role: {
    Type: 'AWS::IAM::Role',
    Properties: { Policies: [{ PolicyDocument: { Statement: statements } }] },
  },
  Handler: {
    Type: 'AWS::Lambda::Function',
    Properties: {
      FunctionName: 'handler',
      Role: getArn('Role'),
      Runtime: 'nodejs26.x',
      Timeout: 900,
      Handler: 'index.handler',
      Code: { ZipFile: `${PRELUDE}\nexports.handler = async (event, context) => { ${body} };` },
    },
  },
});

export const getLogLines = (simulation) => simulation.account.journal.logs.map(({ line }) => line);
