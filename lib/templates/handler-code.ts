// Lets a template that the CDK does not deploy specify the handler's `Code` property.
import { PropertyInjectors, aws_lambda as lambda } from 'aws-cdk-lib';
import type { CfnResource, Stack } from 'aws-cdk-lib';

class LiteralCode extends lambda.Code {
  private readonly property: unknown;

  constructor(property: unknown) {
    super();
    this.property = property;
  }

  bind(): lambda.CodeConfig {
    return { s3Location: { bucketName: 'replaced', objectKey: 'replaced' } };
  }

  override bindToResource(resource: CfnResource): void {
    resource.addPropertyOverride('Code', this.property);
  }
}

/** Sets the handler's `Code` property to `code` instead of a CDK asset. */
export function useHandlerCode(stack: Stack, code: unknown): void {
  PropertyInjectors.of(stack).add({
    constructUniqueId: lambda.Function.PROPERTY_INJECTION_ID,
    inject: (props: lambda.FunctionProps) => ({ ...props, code: new LiteralCode(code) }),
  });
}
