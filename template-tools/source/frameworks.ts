import { dirname, resolve } from 'node:path';
import { asJsonObject, getPath } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';

/** A tool that generates or includes a template, so that its user cannot edit and deploy the file directly. */
export type Framework = 'cdk' | 'serverless';

export const SERVERLESS_CONFIG = /(^|[\\/])serverless([.-][\w.-]+)?\.(ya?ml|json|[cm]?[jt]s)$/;

/** Excludes the forms that IAM and PowerShell also use, such as `${aws:username}` and `${env:PATH}`. */
const SERVERLESS_VARIABLE = /\$\{((self|sls|opt|param|cf):\w|aws:(region|accountId)|ssm:\/|file\()/;

/** Returns the absolute paths of the files that a Serverless service includes with `${file(...)}`. */
export const findIncludedFiles = (config: string, text: string): string[] =>
  Array.from(text.matchAll(/\$\{file\(([^()]+)\)/g), ([, path = '']) => resolve(dirname(config), path.trim()));

/** Detects the framework by the resources, outputs or variables that it puts in a template. */
export function detectFramework(data: JsonObject, text: string): Framework | undefined {
  const resources = Object.values(asJsonObject(data.Resources));
  if (
    getPath(data, 'Rules', 'CheckBootstrapVersion') !== undefined ||
    resources.some(
      (resource) => getPath(resource, 'Type') === 'AWS::CDK::Metadata' || getPath(resource, 'Metadata', 'aws:cdk:path'),
    )
  ) {
    return 'cdk';
  }
  const isServerless =
    data.Description === 'The AWS CloudFormation template for this Serverless application' ||
    getPath(data, 'Outputs', 'ServerlessDeploymentBucketName') !== undefined ||
    getPath(data, 'Resources', 'ServerlessDeploymentBucket') !== undefined ||
    SERVERLESS_VARIABLE.test(text);
  return isServerless ? 'serverless' : undefined;
}
