import { dirname, join, relative, sep } from 'node:path';
import { getPath } from '../../../core/template/values.ts';
import type { Deployment } from '../../model/deployment.ts';
import { JanitorCoverage } from '../../model/janitors.ts';
import { findEniConsumers } from '../../model/network.ts';
import type { EniConsumer } from '../../model/network.ts';
import { isNestedStack, mayBeDeleted } from '../../model/resource.ts';
import type { Template } from '../../model/template.ts';
import { formatIds, reportProblem, reportSkippedCheck } from './rule.ts';
import type { Problem, Remediation, Rule } from './rule.ts';

const mayGenerateJanitor = ({ unexpanded, data }: Template): boolean =>
  unexpanded.some((key) => key.startsWith('Fn::ForEach') && /janitor/i.test(JSON.stringify(data.Resources[key])));

/** Returns why a consumer with no visibly uncovered subnet or security group may still have one. */
function findSkipReason(
  deployment: Deployment,
  { consumer, settings, network }: EniConsumer,
  coverage: JanitorCoverage,
): string | undefined {
  const unknown = network.filter((resource) => coverage.isCovered(resource, consumer) === undefined);
  if (unknown.length > 0) return `Whether a janitor covers ${formatIds(unknown)} is known only during deployment.`;
  if (deployment.hasUnexpandedReference(settings) || getPath(consumer.properties.VpcConfig, 'Fn::Transform')) {
    return 'A loop or a macro generates its subnets or security groups.';
  }
  const isFromUnreadStack = deployment.findReferenced(settings).some(isNestedStack);
  return isFromUnreadStack && coverage.janitors.length === 0
    ? 'Its subnets or security groups come from a nested stack that was not read.'
    : undefined;
}

/** Returns the root template, or if it nests a template by URL, the directory that contains all of its templates. */
function getProtectInput({ root, templates }: Deployment): string {
  const tree = templates.filter((template) => template.root === root);
  if (!tree.some(({ isInferred }) => isInferred)) return root.source.file;
  let directory = dirname(root.source.file);
  for (const { source } of tree) {
    while (relative(directory, source.file).startsWith(`..${sep}`)) directory = join(directory, '..');
  }
  return directory;
}

/** Includes the path only if it is shell-safe. */
function formatProtectCommand(input: string, isDirectory: boolean): string {
  const placeholders = isDirectory ? 'DIRECTORY --output DIRECTORY' : 'TEMPLATE --output FILE';
  if (!/^[\w./][\w./-]*$/.test(input)) return `eni-janitor protect ${placeholders}`;
  const directoryOutput = input.endsWith('.') ? join(input, 'protected') : `${input}.protected`;
  return `eni-janitor protect ${input} --output ${isDirectory ? directoryOutput : input.replace(/(\.\w+)?$/, '.protected$&')}`;
}

function buildRemediation(deployment: Deployment, { janitors }: JanitorCoverage): Remediation {
  const { file, framework } = deployment.root.source;
  const janitor = janitors.find(({ template }) => template.root === deployment.root);
  const inCdk = janitor
    ? 'Create the subnets and security groups with vpc.vpcId, in the stack that has new EniJanitor(this, vpc) or a nested stack.'
    : "Import { EniJanitor } from 'eni-janitor', and add to the stack that has the VPC: new EniJanitor(this, vpc); " +
      'or, for every stack at once: EniJanitor.protect(app);';
  const inServerless = 'Add plugins: [eni-janitor/serverless] to serverless.yml.';
  if (framework) return { changes: framework === 'cdk' ? inCdk : inServerless, inCdk, inServerless };
  if (janitor) {
    return {
      changes: `Add them to SubnetIds and SecurityGroupIds of a janitor for their VPC, or remove ${janitor.id} and run eni-janitor protect.`,
      inCdk,
    };
  }
  const protectInput = getProtectInput(deployment);
  const command = formatProtectCommand(protectInput, protectInput !== file);
  return { changes: `Deploy the output of: ${command}`, inCdk, protectInput };
}

export const noJanitor: Rule = {
  name: 'no-janitor',
  severity: 'error',
  summary: 'Lambda uses a subnet or security group that the stack deletes, and no janitor covers it.',
  explanation: 'Orphaned Lambda ENIs can make their deletion fail with DependencyViolation.',
  help: 'Run eni-janitor protect, and deploy its output.',
  evaluate(deployment) {
    const coverage = new JanitorCoverage(deployment);
    const remediation = buildRemediation(deployment, coverage);

    return findEniConsumers(deployment).flatMap((eniConsumer): Problem | [] => {
      const { consumer, network } = eniConsumer;
      if (!mayBeDeleted(consumer)) return [];
      const uncovered = network.filter((resource) => coverage.isCovered(resource, consumer) === false);
      if (uncovered.length === 0) {
        const reason = findSkipReason(deployment, eniConsumer, coverage);
        return reason ? reportSkippedCheck(consumer, reason) : [];
      }
      const usage = `Lambda creates its ENIs in ${formatIds(uncovered)}`;
      const defect = uncovered.map((resource) => coverage.findDefect(resource, consumer)).find(Boolean);
      if (defect) {
        return reportProblem(consumer, `${usage}, and ${defect.cause}.`, {
          changes: defect.remediation,
          inCdk: defect.remediation,
        });
      }
      return uncovered.some(({ template }) => template.ancestry.some(mayGenerateJanitor))
        ? reportSkippedCheck(consumer, 'An Fn::ForEach may generate its janitor.')
        : reportProblem(consumer, `${usage}, which no janitor covers.`, remediation);
    });
  },
};
