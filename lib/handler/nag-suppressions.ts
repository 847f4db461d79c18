// The cdk-nag rules that the handler does not meet, with the reasons.
import { Aspects, CfnResource, Lazy, Validations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

const buildRuleIds = (rule: string, ...packs: string[]): string[] => packs.map((pack) => `${pack}-${rule}`);

const STRICTEST = ['HIPAA.Security', 'NIST.800.53.R5'];
const COMPLIANCE = [...STRICTEST, 'NIST.800.53.R4', 'PCI.DSS.321'];

const REASONS: [ids: string[], reason: string][] = [
  [
    ['AwsSolutions-IAM5', 'Serverless-LambdaStarPermissions'],
    'Describe and List actions support no resource ARN, and the IDs of log streams and ENIs are unknown in advance. Conditions limit mutating actions to the network.',
  ],
  [
    ['AwsSolutions-L1', 'Serverless-LambdaLatestVersion'],
    'The bundle is built and tested for this runtime. handler.runtime sets another.',
  ],
  [
    buildRuleIds('IAMNoInlinePolicy', ...COMPLIANCE),
    "The policies name this stack's network and function, are of use to no other role, and must be deleted with the stack.",
  ],
  [
    buildRuleIds('LambdaInsideVPC', ...COMPLIANCE),
    'It runs while the VPC is being deleted, which its own ENIs would block. It calls only AWS APIs. handler.vpc puts it in another VPC.',
  ],
  [
    buildRuleIds('CloudWatchLogGroupEncrypted', ...COMPLIANCE),
    'The log holds resource names and ids, and CloudWatch Logs encrypts it. A key in the stack would be deleted before the retained log group. handler.encryptionKey sets one.',
  ],
  [
    buildRuleIds('LambdaConcurrency', ...STRICTEST),
    "A reservation would take executions from the account's other functions for a handler that runs only in deployments, and fails in an account with a low quota.",
  ],
  [
    buildRuleIds('LambdaDLQ', ...STRICTEST, 'Serverless'),
    "CloudFormation reports an unanswered request in the stack's events, and a queue made in the stack would be deleted with it. handler.deadLetterQueue sets one.",
  ],
  [
    ['Serverless-LambdaAsyncFailureDestination', 'Serverless-EventBusDLQ'],
    "The safety net's event has no payload, and the next run makes up for a lost invocation.",
  ],
  [
    ['Serverless-LambdaTracing'],
    'It serves no application traffic, and logs what it does. handler.tracing turns it on.',
  ],
];

const RULES = REASONS.flatMap(([ids, reason]) => ids.map((id) => ({ id, reason })));

/**
 * cdk-nag 2 reads the unresolved metadata. It resolves to only the app's own suppressions, which keeps templates short.
 */
function suppressForNag2(node: Construct): void {
  if (!CfnResource.isCfnResource(node)) return;
  const rawJanitors = node.getMetadata('cdk_nag') as { rules_to_suppress?: object[] } | undefined;
  const rules_to_suppress = [...(rawJanitors?.rules_to_suppress ?? []), ...RULES];
  node.addMetadata('cdk_nag', Object.assign(Lazy.any({ produce: () => rawJanitors }), { rules_to_suppress }));
}

export function acknowledgeNagRules(scope: Construct): void {
  // cdk-nag 3 reads construct metadata. CDK versions that are too old for it have no `Validations`.
  const key = (Validations as typeof Validations | undefined)?.ACKNOWLEDGED_RULES_METADATA_KEY;
  if (key) scope.node.addMetadata(key, Object.fromEntries(RULES.map(({ id, reason }) => [id, reason])));

  // cdk-nag 2 is an Aspect, so this Aspect must run before it.
  Aspects.of(scope).add({ visit: suppressForNag2 }, { priority: 0 });
}
