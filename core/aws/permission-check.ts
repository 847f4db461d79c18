// Calls each action that a handler needs, to find out whether its role is authorized. No resource can be modified:
// every call is a read or a dry run, and a mutation targets only an ENI for which EC2 would reject the real call too.
import {
  CloudFormationClient,
  DescribeStackEventsCommand,
  DescribeStacksCommand,
  GetTemplateCommand,
  ListStackResourcesCommand,
  ListStacksCommand,
} from '@aws-sdk/client-cloudformation';
import {
  DeleteNetworkInterfaceCommand,
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  DescribeSecurityGroupRulesCommand,
  DescribeSecurityGroupsCommand,
  DescribeSubnetsCommand,
  DescribeVpcEndpointsCommand,
  DetachNetworkInterfaceCommand,
  EC2Client,
  paginateDescribeNetworkInterfaces,
} from '@aws-sdk/client-ec2';
import { GetAccountSettingsCommand, InvokeCommand, LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { UNKNOWN_VPC } from '../contract.ts';
import { ApiError, ErrorCollector } from '../model/api-error.ts';
import { isAttachedByLambda, isLambdaEni } from '../model/orphan-types.ts';
import type { Eni } from '../model/network.ts';
import { SECOND } from '../util/time.ts';
import { DELETE_ENI_ACTION, DETACH_ENI_ACTION } from '../model/permission-check.ts';
import type {
  CheckedNetwork,
  PermissionCheckRequest,
  PermissionOutcome,
  PermissionCheck,
} from '../model/permission-check.ts';
import { buildClientConfig, wrapSdkErrors } from './client.ts';
import { buildFilters } from './ec2.ts';
import { toEni } from './ec2-mappers.ts';

/** The timeout for all calls together. The CLI waits 15 seconds for the handler's response. */
const CHECK_TIMEOUT_MS = 10 * SECOND;
const MAX_ATTEMPTS = 3;
/** One attached ENI is enough, so a large account is not listed completely. */
const MAX_ENI_PAGES = 3;

export interface PermissionCheckResult extends PermissionCheck {
  /** The error message from AWS, which may name a role or a resource. */
  readonly cause?: string;
}

interface SendOptions {
  readonly abortSignal: AbortSignal;
}

function classifyOutcome({ kind, code }: ApiError): PermissionOutcome {
  if (code === 'DryRunOperation') return 'allowed';
  if (kind === 'denied') return 'denied';
  return kind === 'transient' ? 'no-answer' : 'inconclusive';
}

async function checkPermission(action: string, call: () => Promise<unknown>): Promise<PermissionCheckResult> {
  try {
    await wrapSdkErrors(action, call);
    return { action, outcome: 'allowed' };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const outcome = classifyOutcome(error);
    return { action, outcome, cause: outcome === 'allowed' ? undefined : error.message };
  }
}

async function listAttachedEnis(client: EC2Client, network: CheckedNetwork, options: SendOptions): Promise<Eni[]> {
  const { vpcId, subnetIds } = network;
  const filters = buildFilters({ 'vpc-id': vpcId === UNKNOWN_VPC ? undefined : vpcId, 'subnet-id': subnetIds });
  const pages = paginateDescribeNetworkInterfaces({ client, pageSize: 1000 }, filters, options);
  const enis: Eni[] = [];
  let pageCount = 0;
  for await (const { NetworkInterfaces = [] } of pages) {
    enis.push(...NetworkInterfaces.map(toEni));
    if (++pageCount === MAX_ENI_PAGES) break;
  }
  return enis.filter(({ status, attachment }) => status === 'in-use' && attachment?.status === 'attached');
}

/** EC2 never deletes an attached ENI, and never detaches an `ela-attach` attachment, with or without `DryRun`. */
function checkEniMutations(
  ec2: EC2Client,
  attachedEnis: readonly Eni[],
  options: SendOptions,
): Promise<PermissionCheckResult[]> {
  const lambdaEni = attachedEnis.find((eni) => isLambdaEni(eni) && isAttachedByLambda(eni));
  const targetEni = lambdaEni ?? attachedEnis.find(({ operator }) => operator === undefined);
  const deletion = targetEni && new DeleteNetworkInterfaceCommand({ DryRun: true, NetworkInterfaceId: targetEni.id });
  const detachment =
    lambdaEni && new DetachNetworkInterfaceCommand({ DryRun: true, AttachmentId: lambdaEni.attachment?.id });
  const skipCheck = (action: string): Promise<PermissionCheckResult> =>
    Promise.resolve({ action, outcome: 'not-tried' });
  return Promise.all([
    deletion ? checkPermission(DELETE_ENI_ACTION, () => ec2.send(deletion, options)) : skipCheck(DELETE_ENI_ACTION),
    detachment ? checkPermission(DETACH_ENI_ACTION, () => ec2.send(detachment, options)) : skipCheck(DETACH_ENI_ACTION),
  ]);
}

type Calls = Record<string, () => Promise<unknown>>;

interface Clients {
  readonly lambda: LambdaClient;
  readonly cloudFormation: CloudFormationClient;
}

/** Checks the actions that every handler needs, and those that `getExtraCalls` returns. */
async function checkActions(
  { stackId: StackName, network }: PermissionCheckRequest,
  functionArn: string,
  getExtraCalls: (clients: Clients, options: SendOptions) => Calls,
): Promise<PermissionCheckResult[]> {
  const config = buildClientConfig({}, MAX_ATTEMPTS);
  const [ec2, lambda, cloudFormation] = [
    new EC2Client(config),
    new LambdaClient(config),
    new CloudFormationClient(config),
  ];
  const options = { abortSignal: AbortSignal.timeout(CHECK_TIMEOUT_MS) };
  const DryRun = true;
  const calls: Calls = {
    'cloudformation:DescribeStackEvents': () =>
      cloudFormation.send(new DescribeStackEventsCommand({ StackName }), options),
    'cloudformation:DescribeStacks': () => cloudFormation.send(new DescribeStacksCommand({ StackName }), options),
    'cloudformation:GetTemplate': () => cloudFormation.send(new GetTemplateCommand({ StackName }), options),
    'cloudformation:ListStackResources': () =>
      cloudFormation.send(new ListStackResourcesCommand({ StackName }), options),
    'ec2:DescribeInstances': () => ec2.send(new DescribeInstancesCommand({ DryRun }), options),
    'ec2:DescribeNetworkInterfaces': () => ec2.send(new DescribeNetworkInterfacesCommand({ DryRun }), options),
    'ec2:DescribeSecurityGroupRules': () => ec2.send(new DescribeSecurityGroupRulesCommand({ DryRun }), options),
    'ec2:DescribeSecurityGroups': () => ec2.send(new DescribeSecurityGroupsCommand({ DryRun }), options),
    'ec2:DescribeSubnets': () => ec2.send(new DescribeSubnetsCommand({ DryRun }), options),
    'ec2:DescribeVpcEndpoints': () => ec2.send(new DescribeVpcEndpointsCommand({ DryRun }), options),
    ...getExtraCalls({ lambda, cloudFormation }, options),
    'lambda:ListFunctions': () => lambda.send(new ListFunctionsCommand({ MaxItems: 1 }), options),
  };

  async function checkMutations(checkedNetwork: CheckedNetwork): Promise<PermissionCheckResult[]> {
    // DescribeNetworkInterfaces has its own check. In a shared VPC, the role is never authorized for another account's ENI.
    const attachedEnis =
      (await new ErrorCollector().tryCall(() =>
        wrapSdkErrors('ec2:DescribeNetworkInterfaces', () => listAttachedEnis(ec2, checkedNetwork, options)),
      )) ?? [];
    const accountEnis = attachedEnis.filter(({ accountId }) => accountId === functionArn.split(':')[4]);
    return checkEniMutations(ec2, accountEnis, options);
  }

  const checks = Object.entries(calls).map(([action, call]) => checkPermission(action, call));
  return (await Promise.all([...checks, network ? checkMutations(network) : []])).flat();
}

export const checkPermissions = (
  request: PermissionCheckRequest,
  functionArn: string,
): Promise<PermissionCheckResult[]> =>
  checkActions(request, functionArn, ({ lambda }, options) => ({
    'lambda:GetAccountSettings': () => lambda.send(new GetAccountSettingsCommand(), options),
    'lambda:InvokeFunction': () =>
      lambda.send(new InvokeCommand({ FunctionName: functionArn, InvocationType: 'DryRun' }), options),
  }));

/** The safety net covers every VPC, so its ENI mutations are checked on any attached ENI, unless `dryRun` is set. */
export const checkSafetyNetPermissions = (
  { stackId }: PermissionCheckRequest,
  functionArn: string,
  dryRun: boolean,
): Promise<PermissionCheckResult[]> =>
  checkActions(
    { stackId, network: dryRun ? undefined : { vpcId: UNKNOWN_VPC } },
    functionArn,
    ({ cloudFormation }, options) => ({
      'cloudformation:ListStacks': () =>
        cloudFormation.send(new ListStacksCommand({ StackStatusFilter: ['DELETE_FAILED'] }), options),
    }),
  );
