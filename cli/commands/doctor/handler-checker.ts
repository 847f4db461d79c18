// Checks a handler's configuration, and invokes it so that it checks its own permissions.
import { MIN_TIMEOUT_SECONDS } from '../../../core/contract.ts';
import type { OptIn } from '../../../core/contract.ts';
import { ApiError } from '../../../core/model/api-error.ts';
import {
  DELETE_ENI_ACTION,
  DETACH_ENI_ACTION,
  PERMISSION_CHECK_KEY,
  PERMISSION_OUTCOMES,
} from '../../../core/model/permission-check.ts';
import type {
  PermissionCheck,
  PermissionCheckRequest,
  PermissionOutcome,
} from '../../../core/model/permission-check.ts';
import { asJsonObject, getPath } from '../../../core/template/values.ts';
import { systemClock } from '../../../core/util/system-clock.ts';
import { formatDuration, MINUTE, SECOND } from '../../../core/util/time.ts';
import { formatAwsError } from '../../aws/error-messages.ts';
import type { Session } from '../../aws/session.ts';
import { escapeControlCharacters } from '../../terminal.ts';
import * as diagnostics from './diagnostics.ts';
import type { Diagnostic, Handler, SkippedCheck } from './diagnostics.ts';
import { formatResourceName, isHandlerDescription } from './janitors.ts';
import type { DeployedJanitor } from './janitors.ts';

export interface AnnotatedCheck extends PermissionCheck {
  /** Why the outcome is `not-tried`. */
  readonly note?: string;
}

export interface CheckResult {
  readonly permissions: AnnotatedCheck[];
  readonly diagnostics: Diagnostic[];
  readonly skippedChecks: SkippedCheck[];
}

const FUNCTION_ARN = /^arn:[\w-]+:lambda:[\w-]+:\d+:function:([\w-]+)(:[\w$-]+)?$/;
const MAX_TIMEOUT_SECONDS = 900;
/** The errors with which Lambda rejects an invocation while a function is `Inactive` or `Pending`. */
const NOT_ACTIVE_CODES = ['CodeArtifactUserPendingException', 'ResourceNotReadyException', 'ResourceConflictException'];
/** Users report that Lambda reactivates a function in 40 to 106 seconds. */
const ACTIVATION_TIMEOUT_MS = 5 * MINUTE;
const ACTIVATION_POLL_INTERVAL_MS = 5 * SECOND;
const ENI_MUTATION_ACTIONS = [DELETE_ENI_ACTION, DETACH_ENI_ACTION];
const LOGGING_ACTIONS = ['logs:CreateLogStream', 'logs:PutLogEvents'];
const ACTIONS_BY_OPT_IN: Record<OptIn, string[]> = {
  GUARDDUTY: ['ec2:DeleteSecurityGroup', 'ec2:DeleteVpcEndpoints', 'ec2:ModifyVpcEndpoint'],
  SERVICE_SECURITY_GROUPS: [
    'ec2:DeleteSecurityGroup',
    'ec2:RevokeSecurityGroupEgress',
    'ec2:RevokeSecurityGroupIngress',
  ],
  SERVICE_INTERFACES: [],
};

export const markNotTried = (actions: readonly string[], note: string): AnnotatedCheck[] =>
  [...new Set(actions)].map((action) => ({ action, outcome: 'not-tried', note }));

/** Returns the actions that `janitor` needs and that its handler does not check. */
function getUntriedActions({ dryRun, network, enabledOptIns }: DeployedJanitor): AnnotatedCheck[] {
  if (dryRun) return [];
  const optInActions = Object.entries(ACTIONS_BY_OPT_IN).flatMap(([optIn, actions]) =>
    enabledOptIns.includes(optIn) ? actions : [],
  );
  const isUnknown = !network || dryRun === undefined;
  return [
    ...markNotTried(isUnknown ? ENI_MUTATION_ACTIONS : [], 'its VpcId or DryRun cannot be determined from the stack'),
    ...markNotTried(optInActions, 'only DryRun would prevent a real change'),
  ];
}

/** Returns `undefined` unless `payload.calls` is a non-empty list of actions and verdicts. */
function parsePermissionChecks(payload: unknown): AnnotatedCheck[] | undefined {
  const calls = getPath(payload, 'calls');
  if (!Array.isArray(calls) || calls.length === 0) return undefined;
  const checks = calls.map(asJsonObject).flatMap(({ action, verdict }) => {
    const outcome = PERMISSION_OUTCOMES.find((known) => known === verdict);
    const note = outcome === 'not-tried' ? 'there is no attached ENI to try it on' : undefined;
    return outcome && typeof action === 'string' ? { action, outcome, note } : [];
  });
  return checks.length === calls.length ? checks : undefined;
}

/** Collects the result for one handler. */
export class HandlerChecker {
  readonly result: CheckResult = { permissions: [], diagnostics: [], skippedChecks: [] };
  private readonly session: Session;

  constructor(session: Session) {
    this.session = session;
  }

  skipCheck(reason: string, action: string | null = null): void {
    this.result.skippedChecks.push({ action, reason });
  }

  /** Records an `ApiError` as a skipped check, and returns `undefined`. */
  async tryCall<T>(call: () => Promise<T>): Promise<T | undefined> {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.skipCheck(formatAwsError(error, this.session.env).message, error.action);
      return undefined;
    }
  }

  /** Returns `undefined`, and records why, unless `name` is an eni-janitor function. */
  async findHandler(
    name: string,
    functionArn: string,
    reportMissing: (name: string) => Diagnostic,
  ): Promise<Handler | undefined> {
    const configuration = await this.session.functions.getConfiguration(functionArn);
    if (configuration === 'not-found') {
      this.result.diagnostics.push(reportMissing(name));
    } else if (!isHandlerDescription(configuration.description)) {
      // An unrelated function might act on any event.
      this.skipCheck(`${name} was not invoked, because its description does not start with "eni-janitor:".`);
    } else {
      return { ...configuration, name, env: this.session.env };
    }
    return undefined;
  }

  async checkPermissions(
    handler: Handler,
    functionArn: string,
    request: PermissionCheckRequest,
    untried: readonly AnnotatedCheck[],
  ): Promise<void> {
    const { functions } = this.session;
    if ((await this.tryCall(() => functions.getReservedConcurrency(handler.name))) === 0) {
      this.result.diagnostics.push(diagnostics.reportZeroConcurrency(handler));
      return;
    }
    const response = await this.invokeWhenActive(handler, functionArn, { [PERMISSION_CHECK_KEY]: request });
    if (!response) return;
    const { payload } = response;
    const [checks, validationError] = [parsePermissionChecks(payload), getPath(payload, 'refused')];
    if (checks) {
      const logging = markNotTried(
        LOGGING_ACTIONS,
        `Lambda calls these: look for a "doctor" line in the handler's log`,
      );
      this.result.permissions.push(...checks, ...untried, ...logging);
      this.evaluatePermissions(handler, checks);
    } else if (typeof validationError === 'string') {
      this.skipCheck(`The handler ${handler.name} rejected the request: ${validationError}.`);
    } else {
      // A release without doctor ignores an event that has no ResponseURL, and returns null.
      this.result.diagnostics.push(
        payload === null ? diagnostics.reportOutdatedHandler(handler) : diagnostics.reportBrokenHandler(handler),
      );
    }
  }

  /**
   * Lambda makes an idle function `Inactive`. An invocation then fails, and starts its reactivation. Returns
   * `undefined`, and records a skipped check, if the function does not become `Active`.
   */
  private async invokeWhenActive(
    { name }: Handler,
    functionArn: string,
    event: object,
  ): Promise<{ payload: unknown } | undefined> {
    const { functions } = this.session;
    try {
      return { payload: await functions.invokeSync(functionArn, event) };
    } catch (error) {
      if (!(error instanceof ApiError && NOT_ACTIVE_CODES.includes(error.code))) throw error;
    }
    process.stderr.write(`${escapeControlCharacters(`Waiting for Lambda to reactivate the idle function ${name}.`)}\n`);
    const startedAt = systemClock.now();
    let state = 'Pending';
    while (['Inactive', 'Pending'].includes(state) && systemClock.now() - startedAt < ACTIVATION_TIMEOUT_MS) {
      await systemClock.sleep(ACTIVATION_POLL_INTERVAL_MS);
      const configuration = await functions.getConfiguration(functionArn);
      state = configuration === 'not-found' ? 'deleted' : configuration.state;
    }
    if (state === 'Active') return { payload: await functions.invokeSync(functionArn, event) };
    const elapsed = formatDuration(systemClock.now() - startedAt);
    this.skipCheck(
      `The handler ${name} is ${state}, not Active, after ${elapsed}: try again.`,
      'lambda:InvokeFunction',
    );
    return undefined;
  }

  private evaluatePermissions(handler: Handler, checks: readonly PermissionCheck[]): void {
    const getActions = (expected: PermissionOutcome): string[] =>
      checks.flatMap(({ action, outcome }) => (outcome === expected ? action : []));
    const [denied, timedOut] = [getActions('denied'), getActions('no-answer')];
    if (denied.length > 0) this.result.diagnostics.push(diagnostics.reportDeniedActions(handler, denied));
    if (timedOut.length > 0 && handler.isInVpc) {
      this.result.diagnostics.push(diagnostics.reportUnreachableApis(handler, timedOut));
    }
    // EC2 may reject a mutation of an attached ENI before it evaluates IAM policies, which is expected.
    const inconclusive = getActions('inconclusive').filter((action) => !ENI_MUTATION_ACTIONS.includes(action));
    for (const action of handler.isInVpc ? inconclusive : [...inconclusive, ...timedOut]) {
      this.skipCheck(
        `The handler ${handler.name} could not determine whether ${action} is allowed: try again.`,
        action,
      );
    }
  }
}

export async function checkJanitor(janitor: DeployedJanitor, stackId: string, session: Session): Promise<CheckResult> {
  const { serviceToken = '', resources, network, dryRun } = janitor;
  const checker = new HandlerChecker(session);
  const name = FUNCTION_ARN.exec(serviceToken)?.[1];
  if (!name) {
    checker.skipCheck(`The handler of ${resources.map(formatResourceName)[0]} cannot be determined from the stack.`);
    return checker.result;
  }
  await checker.tryCall(async () => {
    const handler = await checker.findHandler(name, serviceToken, diagnostics.reportMissingHandler);
    if (!handler) return;
    if (handler.timeoutSeconds < MIN_TIMEOUT_SECONDS) {
      checker.result.diagnostics.push(
        diagnostics.reportShortTimeout(handler, MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS),
      );
    }
    const request = { stackId, network: dryRun === false ? network : undefined };
    await checker.checkPermissions(handler, serviceToken, request, getUntriedActions(janitor));
  });
  return checker.result;
}
