// The ENIs in the subnet that each tool must clear.
import type { Account } from '../../../testing/account/account.ts';
import { MINUTE, SECOND } from '../../../testing/account/clock.ts';
import { addCniEni } from '../../../testing/account/orphans.ts';
import type { Eni, Placement } from '../../../testing/account/model.ts';
import { createAttachment } from '../../../testing/account/owners.ts';

/** The function that left the orphans. */
export const DELETED_FUNCTION = 'worker';
/** An external function. Its ENI's description has only a prefix of this name. */
export const LIVE_FUNCTION = 'report-export';

export interface Case {
  readonly title: string;
  /** Returns the orphans. */
  readonly arrange: (account: Account, placement: Placement) => Eni[];
  /** The longest acceptable delay of `sweep --stack`. */
  readonly targetSeconds?: number;
  /** Milliseconds from the tool's first DescribeNetworkInterfaces call until Lambda detaches the ENIs. */
  readonly eniReleaseDelayMs?: number;
}

const createMany = <Item>(count: number, make: () => Item): Item[] => Array.from({ length: count }, make);

function addOrphan({ hyperplane }: Account, placement: Placement, fields?: Partial<Eni>): Eni {
  // The plugin's best case: it finds an ENI only if RequesterId ends in the function's name.
  const RequesterId = `AROAEXAMPLEEXAMPLE000:${DELETED_FUNCTION}`;
  const Description = `AWS Lambda VPC ENI-${DELETED_FUNCTION}`;
  return hyperplane.addOrphan(placement, { RequesterId, Description, ...fields });
}

function addOrphanAndLiveFunction(account: Account, placement: Placement): Eni[] {
  const { subnetId } = placement;
  const { GroupId } = account.network.addGroup(account.network.getSubnet(subnetId).VpcId);
  const VpcConfig = { SubnetIds: [subnetId], SecurityGroupIds: [GroupId] };
  account.functions.put({ FunctionName: LIVE_FUNCTION, VpcConfig });
  return [addOrphan(account, placement)];
}

export const CASES: readonly Case[] = [
  {
    title: '10 available',
    targetSeconds: 5,
    arrange: (account, placement) => createMany(10, () => addOrphan(account, placement)),
  },
  {
    title: '10 attached, released at 60 s',
    eniReleaseDelayMs: 60 * SECOND,
    arrange: (account, placement) =>
      createMany(10, () => {
        const Attachment = createAttachment(account.network, 'ela-attach', 'amazon-aws');
        return addOrphan(account, placement, { InterfaceType: 'lambda', Attachment });
      }),
  },
  {
    title: '300 available',
    targetSeconds: 46,
    arrange: (account, placement) => createMany(300, () => addOrphan(account, placement)),
  },
  {
    title: '2 leaked by the EKS CNI',
    arrange: ({ network, names, clock }, { subnetId }) =>
      createMany(2, () => {
        const leak = { instanceId: names.generateId('i'), createdAt: clock.now - 60 * MINUTE, live: false };
        return addCniEni(network, { subnetId }, leak);
      }),
  },
  {
    title: '1 in use, 1 orphan',
    targetSeconds: 5,
    arrange: addOrphanAndLiveFunction,
  },
];
