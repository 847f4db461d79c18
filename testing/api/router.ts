import type { Account } from '../account/account.ts';
import {
  AwsError,
  createAccessDeniedError,
  UnsupportedFeatureError,
  createThrottlingError,
} from '../account/errors.ts';
import type { IamResource } from '../account/iam.ts';
import type { HttpReply, HttpRequest } from './loopback.ts';
import { JSON_1_1 } from './protocols/json.ts';
import { AWS_QUERY, createEc2QueryProtocol } from './protocols/query.ts';
import type { Call, Service } from './service.ts';
import { SECOND } from '../account/clock.ts';
import type { Clock } from '../account/clock.ts';
import { compileWildcard } from '../account/wildcard.ts';
import type { Stack } from '../cloudformation/stack.ts';
import type { Invoker } from '../runtime/invoker.ts';
import { createCloudFormationService } from './cloudformation.ts';
import { DESCRIBE_ACTIONS } from './ec2-describe.ts';
import { ENDPOINT_ACTIONS, SECURITY_GROUP_ACTIONS, ENI_ACTIONS } from './ec2-mutations.ts';
import { EVENTS_SERVICE } from './events.ts';
import { SNS_SERVICE } from './sns.ts';
import { createLambdaService } from './lambda.ts';

/**
 * Intercepts each API call. It returns `proceed()` or another output, throws an AwsError, or returns 'hang' to never
 * respond.
 */
export type ApiFault = (call: Call, proceed: () => object) => object | 'hang';

const CREDENTIAL = /Credential=(?<accessKey>[^/]+)\/\d+\/(?<region>[^/]+)\/(?<service>[^/]+)/;
const IAM_NAMES: Record<string, string> = { 'lambda:Invoke': 'lambda:InvokeFunction' };

/** Routes, counts, throttles and authorizes every API call, and applies injected faults. */
export class ApiRouter {
  private readonly services: Service[] = [];
  private readonly throttle: Throttle;
  private readonly account: Account;
  private readonly faults: { readonly api?: ApiFault };

  constructor(account: Account, faults: { readonly api?: ApiFault }) {
    this.account = account;
    this.faults = faults;
    this.throttle = new Throttle(account.clock);
  }

  /** Adds a service, or more actions to one. A later action replaces an earlier one of the same name. */
  add(service: Service): void {
    this.services.unshift(service);
  }

  async serve(request: HttpRequest): Promise<HttpReply | undefined> {
    const {
      accessKey = '',
      region = '',
      service = 'unsigned',
    } = CREDENTIAL.exec(request.headers.authorization ?? '')?.groups ?? {};
    const session = this.account.sessions.get(accessKey);
    // A frozen execution environment sends nothing on AWS, so its pending requests must have no effect.
    if (session && session.invocationDepth === undefined) return { status: 503 };

    for (const { protocol, actions } of this.services.filter(({ name }) => name === service)) {
      const parsed = protocol.parse(request);
      const action = parsed && actions[parsed.name];
      if (!action) continue;
      try {
        const call = this.createCall({ ...parsed, service, region, session });
        const proceed = (): object => action(call as Call<never>);
        const output = this.faults.api ? this.faults.api(call, proceed) : proceed();
        if (output !== 'hang') return protocol.serializeResult(call.name, await Promise.resolve(output));
        session?.markStalled(request.clientPort);
        return undefined;
      } catch (error) {
        if (!(error instanceof AwsError)) throw error;
        if (error instanceof UnsupportedFeatureError) this.account.journal.protocolViolations.push(error.message);
        return protocol.serializeError(error);
      }
    }
    return this.rejectUnknownAction(service, request);
  }

  private createCall(request: Pick<Call, 'service' | 'region' | 'name' | 'input' | 'session'>): Call {
    const { service, region, name, session } = request;
    const { account } = this;
    const { journal, names, roles } = account;
    const action = IAM_NAMES[`${service}:${name}`] ?? `${service}:${name}`;
    journal.calls[action] = (journal.calls[action] ?? 0) + 1;
    if (!this.throttle.tryAcquire(action)) throw createThrottlingError(service);

    const globalKeys = {
      'aws:requestedregion': region,
      'aws:principalaccount': names.account,
      'aws:resourceaccount': names.account,
      'lambda:sourcefunctionarn': session?.functionArn,
    };
    const isAllowed = ({ arn, keys }: IamResource, checkedAction = action): boolean =>
      !session || roles.isAllowed(session.roleArn, checkedAction, { arn, keys: { ...globalKeys, ...keys } });
    const authorize = (target: IamResource = { arn: '*' }): void => {
      if (isAllowed(target)) return;
      journal.denials.push(`${action} on ${target.arn}`);
      throw createAccessDeniedError(action);
    };
    return { ...request, account, action, isAllowed, authorize };
  }

  private rejectUnknownAction(service: string, request: HttpRequest): HttpReply {
    const form = AWS_QUERY.parse(request);
    const name = (form ?? JSON_1_1.parse(request))?.name ?? `${request.method} ${request.url.pathname}`;
    const error = new UnsupportedFeatureError(`${service}:${name}`);
    this.account.journal.protocolViolations.push(error.message);
    const protocol =
      this.services.find((candidate) => candidate.name === service)?.protocol ?? (form ? AWS_QUERY : JSON_1_1);
    return protocol.serializeError(error);
  }
}

/** The first match applies. The rates are documented, but CloudFormation's burst sizes are assumed. */
const LIMITS = [
  { actions: compileWildcard('ec2:DeleteNetworkInterface'), burst: 100, perSecond: 5 },
  { actions: compileWildcard('ec2:DeleteVpcEndpoints'), burst: 4, perSecond: 0.3 },
  { actions: compileWildcard('ec2:Describe*'), burst: 100, perSecond: 20 },
  { actions: compileWildcard('ec2:*'), burst: 50, perSecond: 5 },
  { actions: compileWildcard('lambda:InvokeFunction'), burst: Infinity, perSecond: 0 },
  { actions: compileWildcard('lambda:*'), burst: 15, perSecond: 15, bucketKey: 'lambda' },
  { actions: /^cloudformation:(ListImports|CreateStack|DeleteStack)$/, burst: 10, perSecond: 2 },
  { actions: compileWildcard('*'), burst: 20, perSecond: 10 },
];

/** A token bucket for each action. */
export class Throttle {
  private readonly buckets = new Map<string, { tokens: number; at: number }>();
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  tryAcquire(action: string): boolean {
    const limit = LIMITS.find(({ actions }) => actions.test(action));
    if (!limit) return true;
    const { now } = this.clock;
    const key = limit.bucketKey ?? action;
    const last = this.buckets.get(key) ?? { tokens: limit.burst, at: now };
    const tokens = Math.min(limit.burst, last.tokens + ((now - last.at) / SECOND) * limit.perSecond);
    const hasToken = tokens >= 1;
    this.buckets.set(key, { tokens: hasToken ? tokens - 1 : tokens, at: now });
    return hasToken;
  }
}

function GetCallerIdentity({ account: { names } }: Call): object {
  return { Account: names.account, Arn: names.buildArn('iam', 'user/simulated'), UserId: 'SIMULATED' };
}

export function createBuiltInServices(invoker: Invoker, getStack: (stackId: string) => Stack): Service[] {
  const ec2Actions = { ...DESCRIBE_ACTIONS, ...ENI_ACTIONS, ...SECURITY_GROUP_ACTIONS, ...ENDPOINT_ACTIONS };
  return [
    { name: 'ec2', protocol: createEc2QueryProtocol(), actions: ec2Actions },
    createCloudFormationService(getStack),
    { name: 'sts', protocol: AWS_QUERY, actions: { GetCallerIdentity } },
    createLambdaService(invoker),
    EVENTS_SERVICE,
    SNS_SERVICE,
  ];
}
