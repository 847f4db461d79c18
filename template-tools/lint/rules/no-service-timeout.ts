import { isAbsent } from '../../../core/template/values.ts';
import { findUserCustomResources, hasWaiterStateMachine, resolveProvider } from '../../model/custom-resources.ts';
import type { Resource } from '../../model/resource.ts';
import { getResourcePath, setValue } from '../../edit/changes.ts';
import { reportProblem } from './rule.ts';
import type { Rule } from './rule.ts';

const MAX_INVOCATION_SECONDS = 900;
const MARGIN_SECONDS = 60;
/** Allows for Lambda's two asynchronous retries, after one and two minutes. */
const MIN_TIMEOUT_SECONDS = 300;

function computeTimeoutSeconds(handler: Resource | undefined): number {
  const seconds = handler ? Number(handler.properties.Timeout ?? 0) : NaN;
  const invocation = Number.isNaN(seconds) ? MAX_INVOCATION_SECONDS : seconds;
  return Math.max(MIN_TIMEOUT_SECONDS, Math.min(invocation, MAX_INVOCATION_SECONDS) + MARGIN_SECONDS);
}

const EXPLANATION =
  'It has no ServiceTimeout, so a handler that never responds hangs the stack for an hour. ' +
  'A handler that polls, or responds from a later invocation, needs longer than is suggested here. ' +
  'On a deployed stack, adding one sends the handler an Update.';

export const noServiceTimeout: Rule = {
  name: 'no-service-timeout',
  severity: 'warning',
  summary: 'A custom resource has no ServiceTimeout.',
  explanation: EXPLANATION,
  help: "Set a ServiceTimeout that is longer than the handler's slowest request.",
  evaluate: (deployment) =>
    findUserCustomResources(deployment).flatMap((resource) => {
      const { handlers } = resolveProvider(deployment, resource);
      if (!isAbsent(resource.properties.ServiceTimeout) || handlers.some(hasWaiterStateMachine)) return [];
      const seconds = computeTimeoutSeconds(handlers[0]);
      return reportProblem(resource, '', {
        changes: [setValue(getResourcePath(resource, 'Properties', 'ServiceTimeout'), seconds)],
        manualFixReason:
          'Only you know how long its slowest request takes, and a shorter timeout fails the deployment.',
        inCdk: `Add to the CustomResource's props: serviceTimeout: Duration.seconds(${seconds})`,
      });
    }),
};
