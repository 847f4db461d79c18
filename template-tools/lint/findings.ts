// Runs the rules on one deployment, and converts their results to findings.
import type { Change } from '../edit/changes.ts';
import { FixSafety } from '../edit/safety.ts';
import { spliceChanges, toEdit } from '../edit/splices.ts';
import type { Edit, SplicedChange } from '../edit/splices.ts';
import { formatFlowYaml } from '../edit/yaml.ts';
import { getConstructPath, isFromCdk } from '../model/custom-resources.ts';
import type { Deployment } from '../model/deployment.ts';
import type { Resource } from '../model/resource.ts';
import { findMacros } from '../model/template.ts';
import { findCopyMarker } from '../source/protected-copies.ts';
import type { Problem, Remediation, Rule, Severity } from './rules/rule.ts';
import { findSkippedChecks, getLocation } from './skipped-checks.ts';
import type { SkippedCheck } from './skipped-checks.ts';

export interface TemplateFinding {
  readonly id: string;
  readonly rule: string;
  readonly severity: Severity;
  /** What is specific to this resource. The rule's `explanation` completes it. */
  readonly reason: string;
  /** The lines to add, or an instruction if `edits` is empty. */
  readonly fix: string;
  readonly file: string;
  readonly line: number;
  readonly edits: readonly Edit[];
  /** The ID of an earlier finding whose fix also resolves this one. */
  readonly sameFixAs?: string;
  /** Why `--fix` does not apply it. */
  readonly manualFixReason?: string;
  /** The file or directory to pass to `protect`. */
  readonly protect?: { readonly template: string };
  readonly cdk?: { readonly path?: string; readonly fix: string };
  readonly serverless?: { readonly fix: string };
}

export interface DeploymentReport {
  readonly findings: readonly TemplateFinding[];
  readonly skippedChecks: readonly SkippedCheck[];
  /** The fixes that `--fix` may apply. */
  readonly automaticFixes: readonly (readonly SplicedChange[])[];
}

const GENERATED_BY_CDK = 'The CDK generates this template, so the change belongs in the app.';

type RuleProblem = Problem & { readonly rule: Rule; readonly file: string; readonly line: number };

/** Returns a description of the macro that may change a resource or add its janitor, if there is one. */
function describeMacro({ opaque, template }: Resource): string | undefined {
  const [name] = template.ancestry.flatMap(findMacros);
  if (name !== undefined) return `the macro ${name}`;
  const hasSnippet = template.ancestry.some(({ unexpanded }) => unexpanded.includes('Fn::Transform'));
  return opaque || hasSnippet ? 'a macro' : undefined;
}

/** Returns one problem for each resource and rule, even if the resource's file is nested twice. */
function evaluateRules(deployment: Deployment, rules: readonly Rule[]): Map<string, RuleProblem> {
  const problems = new Map<string, RuleProblem>();
  for (const rule of rules) {
    for (const problem of rule.evaluate(deployment)) {
      const { resource, remediation } = problem;
      if (resource.template.root !== deployment.root || resource.ignoredRules.includes(rule.name)) continue;
      // A warning is about a missing property, which an opaque resource may well have.
      if (resource.opaque && !(remediation && rule.severity === 'error')) continue;
      const { file, line } = getLocation(resource);
      const key = JSON.stringify([file, resource.logicalId, rule.name]);
      if (!problems.get(key)?.remediation) problems.set(key, { ...problem, rule, file, line });
    }
  }
  return problems;
}

/** Evaluates each skipped check again with the parameters at their defaults. Sorts the problems by file and line. */
function findProblems(deployment: Deployment, rules: readonly Rule[]): RuleProblem[] {
  const problems = evaluateRules(deployment, rules);
  const skippedRules = new Set(problems.values().flatMap(({ rule, remediation }) => (remediation ? [] : [rule])));
  if (skippedRules.size > 0) {
    for (const [key, problem] of evaluateRules(deployment.withDefaultParameters(), [...skippedRules])) {
      if (!problem.remediation || !problems.has(key) || problems.get(key)?.remediation) continue;
      problems.set(key, {
        ...problem,
        reason: `${problem.reason} This applies with the default parameter values.`.trim(),
      });
    }
  }
  const files = [...new Set(deployment.templates.map(({ source }) => source.file))];
  return [...problems.values()].sort(
    (left, right) => files.indexOf(left.file) - files.indexOf(right.file) || left.line - right.line,
  );
}

function findManualFixReason(
  deployment: Deployment,
  resource: Resource,
  remediation: Remediation,
  fix: readonly SplicedChange[],
): string | undefined {
  const sources = fix.map(({ change }) => change.source);
  if (sources.some(({ framework }) => framework === 'cdk')) return GENERATED_BY_CDK;
  if (sources.some(({ file }) => /(^|[\\/])\.serverless[\\/]/.test(file))) {
    return 'The Serverless Framework generates this template, so the change belongs in the service.';
  }
  if (sources.some(findCopyMarker)) return 'protect generates this template. Change its source, and run protect again.';
  if (sources.some(({ isUtf8 }) => !isUtf8)) return 'The file is not UTF-8; save it as UTF-8 first.';
  if (deployment.hasInferredLinks && sources.some((source) => source !== resource.template.source)) {
    return 'It changes another file, which is only assumed to be deployed with this one.';
  }
  if (describeMacro(resource)) return 'A macro may add a dependency with which it would create a cycle.';
  return (
    remediation.manualFixReason ??
    fix.find(({ splice }) => splice.manualFixReason)?.splice.manualFixReason ??
    new FixSafety(deployment).admit(fix)
  );
}

/** A definition in an `Fn::ForEach` generates several resources, so a change to one is described instead of applied. */
function describeForEachChanges(changes: readonly Change[]): string | undefined {
  if (!changes.some(({ source, path }) => source.forEachPaths.has(String(path[1])))) return undefined;
  const steps = changes.map((change) => {
    const path = change.path.slice(1).join('.');
    return change.kind === 'set'
      ? `set ${path} to ${formatFlowYaml(change.value)}`
      : `add ${formatFlowYaml(change.items)} to ${path}`;
  });
  return `In the Fn::ForEach that generates it, ${steps.join('; ')}.`;
}

type FixFields = Pick<TemplateFinding, 'fix' | 'edits' | 'sameFixAs' | 'manualFixReason'>;

export function checkDeployment(deployment: Deployment, rules: readonly Rule[]): DeploymentReport {
  const isCdk = isFromCdk(deployment);
  const findings: TemplateFinding[] = [];
  const skippedChecks = findSkippedChecks(deployment);
  const automaticFixes: SplicedChange[][] = [];
  const firstFindings = new Map<Remediation, TemplateFinding>();

  function buildFixFields(remediation: Remediation, resource: Resource): FixFields {
    const first = firstFindings.get(remediation);
    if (first) return { fix: first.fix, edits: [], sameFixAs: first.id, manualFixReason: first.manualFixReason };
    const { changes } = remediation;
    const changesOrText = typeof changes === 'string' ? changes : (describeForEachChanges(changes) ?? changes);
    if (typeof changesOrText === 'string') {
      return { fix: changesOrText, edits: [], manualFixReason: isCdk ? GENERATED_BY_CDK : 'It needs a decision.' };
    }
    const spliced = spliceChanges(changesOrText);
    const manualFixReason = findManualFixReason(deployment, resource, remediation, spliced);
    if (manualFixReason === undefined) automaticFixes.push(spliced);
    const edits = spliced.map(toEdit);
    return { fix: edits.map(({ text }) => text.trimEnd()).join('\n'), edits, manualFixReason };
  }

  for (const { resource, rule, reason, remediation, file, line } of findProblems(deployment, rules)) {
    const location = { id: resource.logicalId, file, line, rule: rule.name };
    if (!remediation) {
      skippedChecks.push({ ...location, reason });
      continue;
    }
    const { protectInput, inCdk, inServerless } = remediation;
    const macro = describeMacro(resource);
    const isServerless = resource.template.source.framework === 'serverless';
    const finding = {
      ...location,
      reason: macro ? `${reason} This applies unless ${macro} changes it.`.trim() : reason,
      severity: rule.severity,
      ...buildFixFields(remediation, resource),
      ...(protectInput && { protect: { template: protectInput } }),
      ...(isCdk && { cdk: { path: getConstructPath(resource), fix: inCdk } }),
      ...(inServerless && isServerless && { serverless: { fix: inServerless } }),
    };
    firstFindings.getOrInsert(remediation, finding);
    findings.push(finding);
  }
  return { findings, skippedChecks, automaticFixes };
}
