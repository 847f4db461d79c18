// Random SAM templates in which `--fix` adds dependencies, next to dependencies that only the transform creates.
import * as fc from 'fast-check';

const COUNT = 3;
const index = fc.nat(COUNT - 1);
const anyId = fc
  .tuple(fc.constantFrom('Seed', 'Bucket', 'Pool', 'Worker', 'Alarm', 'Api'), index)
  .map(([kind, number]) => kind + number);
const toOptional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const EVENTS = {
  S3: (n) => ({ Bucket: { Ref: `Bucket${n}` }, Events: 's3:ObjectCreated:*' }),
  Cognito: (n) => ({ UserPool: { Ref: `Pool${n}` }, Trigger: 'PreSignUp' }),
  Api: (n, own) => ({ RestApiId: { Ref: `Api${n}` }, Path: `/${own}`, Method: 'get' }),
};

const parts = fc.record({
  event: fc.constantFrom(...Object.keys(EVENTS)),
  eventTarget: index,
  workerReads: toOptional(index),
  alarmReads: toOptional(index),
  deploysGradually: fc.boolean(),
  policyNames: fc.oneof(
    anyId,
    index.map((n) => `Worker${n}.Alias`),
  ),
});

const CODE = { Runtime: 'nodejs22.x', Handler: 'index.handler', InlineCode: '0' };

/** Returns the resources with suffix `n`, and their dependencies after the transform. */
function buildGroup({ event, eventTarget, workerReads, alarmReads, deploysGradually, policyNames }, n) {
  const buildSeed = (number) => (number === undefined ? 'none' : { Ref: `Seed${number}` });
  const Resources = {
    [`Role${n}`]: { Type: 'AWS::IAM::Role', Properties: { AssumeRolePolicyDocument: {} } },
    [`Handler${n}`]: {
      Type: 'AWS::Serverless::Function',
      Properties: { ...CODE, Role: { 'Fn::GetAtt': [`Role${n}`, 'Arn'] } },
    },
    [`Seed${n}`]: {
      Type: 'Custom::Seed',
      Properties: { ServiceToken: { 'Fn::GetAtt': [`Handler${n}`, 'Arn'] }, ServiceTimeout: 60 },
    },
    [`Policy${n}`]: {
      Type: 'AWS::IAM::Policy',
      Properties: {
        Roles: [{ Ref: `Role${n}` }],
        PolicyDocument: { Statement: [{ Action: 's3:*', Resource: { Ref: policyNames } }] },
      },
    },
    [`Bucket${n}`]: { Type: 'AWS::S3::Bucket' },
    [`Pool${n}`]: { Type: 'AWS::Cognito::UserPool' },
    [`Api${n}`]: { Type: 'AWS::Serverless::Api', Properties: { StageName: 'live' } },
    [`Alarm${n}`]: { Type: 'AWS::CloudWatch::Alarm', Properties: { AlarmDescription: buildSeed(alarmReads) } },
    [`Worker${n}`]: {
      Type: 'AWS::Serverless::Function',
      Properties: {
        ...CODE,
        Description: buildSeed(workerReads),
        AutoPublishAlias: 'live',
        ...(deploysGradually && { DeploymentPreference: { Type: 'AllAtOnce', Alarms: [{ Ref: `Alarm${n}` }] } }),
        Events: { Source: { Type: event, Properties: EVENTS[event](eventTarget, n) } },
      },
    },
  };
  const dependencies = [
    [`Policy${n}`, policyNames],
    [`Worker${n}.Alias`, `Worker${n}`],
    [`Worker${n}`, `Seed${workerReads}`],
    [`Alarm${n}`, `Seed${alarmReads}`],
    [{ S3: 'Bucket', Cognito: 'Pool', Api: 'Api' }[event] + eventTarget, `Worker${n}.Alias`],
    ...(deploysGradually ? [[`Worker${n}.Alias`, `Alarm${n}`]] : []),
  ];
  return { Resources, dependencies };
}

export const samTemplates = fc
  .array(parts, { minLength: COUNT, maxLength: COUNT })
  // A user pool takes one function for each trigger.
  .filter((all) => all.filter(({ event }) => event === 'Cognito').length < 2)
  .map((all) => {
    const groups = all.map(buildGroup);
    const Resources = Object.assign({}, ...groups.map((it) => it.Resources));
    const text = JSON.stringify({ Transform: 'AWS::Serverless-2016-10-31', Resources }, null, 2);
    return { text, dependencies: groups.flatMap((it) => it.dependencies) };
  });

/** Repeatedly removes the edges that no edge leads to. Only a cycle leaves edges. */
export function hasCycle(pairs) {
  const left = pairs.filter(([from]) => pairs.some(([, to]) => to === from));
  return left.length < pairs.length ? hasCycle(left) : left.length > 0;
}
