import { createReplacingProvider, generateName } from '../provider.ts';
import type { ResourceProvider, ResourceRequest } from '../provider.ts';
import { createCustomResource } from './custom-resource.ts';
import { IAM_PROVIDERS } from './iam.ts';
import { LAMBDA_PROVIDERS } from './lambda.ts';
import { createNestedStack } from './nested-stack.ts';
import { NETWORK_PROVIDERS, OWNER_PROVIDERS } from './ec2.ts';
import { ENI_CONSUMER_PROVIDERS } from './eni-consumers.ts';
import { createRule } from './events.ts';

const topic = createReplacingProvider<{ TopicName?: string }>(['TopicName'], (request) => {
  const { names, topics } = request.account;
  const { TopicName = generateName(request) } = request.properties;
  const TopicArn = names.buildArn('sns', TopicName);
  topics.set(TopicArn, {});
  return { physicalId: TopicArn, attributes: { TopicArn, TopicName }, remove: () => topics.delete(TopicArn) };
});

const PROVIDERS: Record<string, (request: ResourceRequest<never>) => unknown> = {
  ...NETWORK_PROVIDERS,
  ...OWNER_PROVIDERS,
  ...ENI_CONSUMER_PROVIDERS,
  ...LAMBDA_PROVIDERS,
  ...IAM_PROVIDERS,
  'AWS::CloudFormation::Stack': createNestedStack,
  'AWS::CloudFormation::CustomResource': createCustomResource,
  'AWS::Events::Rule': createRule,
  'AWS::SNS::Topic': topic,
  'AWS::CDK::Metadata': (request) => ({ physicalId: generateName(request) }),
};

/** Properties are not validated against the type that the provider declares. */
export function findProvider(type: string): ResourceProvider | undefined {
  return PROVIDERS[type.startsWith('Custom::') ? 'AWS::CloudFormation::CustomResource' : type] as
    ResourceProvider | undefined;
}
