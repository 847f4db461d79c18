import { asList, getPath, isIntrinsic, isJsonObject } from '../../../core/template/values.ts';
import { getDeclaredProperties } from '../../model/resource.ts';
import type { Resource } from '../../model/resource.ts';
import { isAnyTrue, evaluateAtPath, isTrue } from '../../model/values.ts';
import { getResourcePath, setValue } from '../../edit/changes.ts';
import type { Change } from '../../edit/changes.ts';
import { reportSkippedCheck, reportProblem } from './rule.ts';
import type { Problem, Rule } from './rule.ts';

const BREAKER = ['DeploymentConfiguration', 'DeploymentCircuitBreaker'];

/** Preserves an existing `Rollback` value. */
function enableCircuitBreaker(service: Resource): Change {
  const written = getPath(getDeclaredProperties(service), ...BREAKER);
  return isJsonObject(written) && 'Rollback' in written
    ? setValue(getResourcePath(service, 'Properties', ...BREAKER, 'Enable'), true)
    : setValue(getResourcePath(service, 'Properties', ...BREAKER), { Enable: true, Rollback: true });
}

function evaluateService(service: Resource): Problem[] {
  const { properties } = service;
  const isExempt = isAnyTrue([
    evaluateAtPath(properties, [...BREAKER, 'Enable'], isTrue),
    evaluateAtPath(properties, ['DeploymentController', 'Type'], (type) => type !== undefined && type !== 'ECS'),
    // ECS rejects a circuit breaker with a Classic Load Balancer.
    asList(properties.LoadBalancers).some(
      (balancer) => getPath(balancer, 'LoadBalancerName') && !getPath(balancer, 'TargetGroupArn'),
    ),
  ]);
  if (isExempt) return [];
  // The fix must not overwrite a reference to a parameter.
  const isParameterized = evaluateAtPath(getDeclaredProperties(service), [...BREAKER, 'Enable'], isTrue) === undefined;
  if (isExempt === undefined || isIntrinsic(properties.DeploymentConfiguration)) {
    return [
      reportSkippedCheck(service, 'Its deployment controller or circuit breaker is known only during deployment.'),
    ];
  }
  return [
    reportProblem(service, '', {
      changes: isParameterized
        ? 'Change the parameter or condition that disables its DeploymentCircuitBreaker.'
        : [enableCircuitBreaker(service)],
      manualFixReason: 'A service whose tasks need several attempts to start would then fail to deploy.',
      inCdk: "Add to the service's props: circuitBreaker: { enable: true, rollback: true }",
    }),
  ];
}

export const noCircuitBreaker: Rule = {
  name: 'no-circuit-breaker',
  severity: 'warning',
  summary: 'An ECS service has no circuit breaker.',
  explanation: 'It has no circuit breaker, so tasks in a crash loop hang the stack for about three hours.',
  help: 'Enable the circuit breaker, unless the tasks need several attempts to start.',
  evaluate: (deployment) => deployment.filterByType('AWS::ECS::Service').flatMap(evaluateService),
};
