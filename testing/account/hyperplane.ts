import { MINUTE } from './clock.ts';
import type { Assumptions } from './assumptions.ts';
import type { Eni, Placement } from './model.ts';
import type { Network } from './network.ts';
import { createAttachment } from './owners.ts';
import type { Roles } from './iam.ts';

export interface LambdaBehavior {
  /** The time from the deletion of an ENI's last consumer until the ENI is `available`. */
  eniReleaseDelayMs: number;
  /**
   * The time from release until Lambda deletes the ENI, if the last consumer's role allows it. Infinity leaves an
   * orphan.
   */
  eniDeletionDelayMs: number;
  /** Whether CloudFormation's deletion of a function waits until its ENIs are deleted. */
  waitsForEniDeletion: boolean;
  /** Creates pre-2019 ENIs, which remain attached until DetachNetworkInterface is called. */
  legacy: boolean;
  /** The account's quota of concurrent executions. */
  concurrency: number;
  /** The time from the first invocation of an `Inactive` function until it is `Active`. Users report 40 to 106 seconds. */
  reactivationDelayMs: number;
}

export const DEFAULT_LAMBDA_BEHAVIOR: LambdaBehavior = {
  eniReleaseDelayMs: 4 * MINUTE,
  eniDeletionDelayMs: Infinity,
  waitsForEniDeletion: false,
  legacy: false,
  concurrency: 1000,
  reactivationDelayMs: MINUTE,
};

const ROLE_ID = 'AROAEXAMPLEEXAMPLE000';

/** Lambda's ENI lifecycle. Consumers with the same subnet and the same set of security groups share one ENI. */
export class Hyperplane {
  readonly behavior: LambdaBehavior;
  private readonly sharedEnis = new Map<string, { eni: Eni; consumerCount: number }>();
  private readonly network: Network;
  private readonly roles: Roles;
  private readonly assumptions: Assumptions;

  constructor(network: Network, roles: Roles, assumptions: Assumptions, behavior: LambdaBehavior) {
    this.network = network;
    this.roles = roles;
    this.assumptions = assumptions;
    this.behavior = behavior;
  }

  /** Adds a detached Lambda ENI that has no consumer. */
  addOrphan(placement: Placement, fields: Partial<Eni> = {}): Eni {
    return this.network.addEni(placement, {
      Description: 'AWS Lambda VPC ENI-long-gone',
      RequesterId: `${ROLE_ID}:${this.network.names.account}`,
      live: false,
      ...fields,
    });
  }

  /**
   * Adds a consumer to the ENI for `placement`. Returns a function that removes it, and returns the ENI if it was the
   * last.
   */
  acquireEni(placement: Required<Placement>, functionName: string, roleArn?: string): () => Eni[] {
    const key = [placement.subnetId, ...placement.groupIds.toSorted()].join();
    const sharedEni = this.sharedEnis.getOrInsertComputed(key, () => ({
      eni: this.createAttachedEni(placement, functionName),
      consumerCount: 0,
    }));
    sharedEni.consumerCount += 1;
    return () => {
      sharedEni.consumerCount -= 1;
      if (sharedEni.consumerCount > 0) return [];
      this.sharedEnis.delete(key);
      this.drainEni(sharedEni.eni, roleArn);
      return [sharedEni.eni];
    };
  }

  private createAttachedEni(placement: Placement, functionName: string): Eni {
    if (this.behavior.legacy) {
      return this.addOrphan(placement, {
        Description: 'AWS Lambda VPC ENI: 26578289-8b35-4f36-a046-ceda51a45800',
        RequesterId: `${ROLE_ID}:${functionName}`,
        Attachment: createAttachment(this.network, 'eni-attach', 'aws-lambda'),
        live: true,
      });
    }
    const eni = this.addOrphan(placement, {
      // AWS may truncate the name, so the description does not identify the consumer.
      Description: `AWS Lambda VPC ENI-${functionName.slice(0, 8)}`,
      InterfaceType: 'lambda',
      Attachment: createAttachment(this.network, 'ela-attach', 'amazon-aws'),
      live: true,
    });
    const { newFunctionListDelayMs, remainsAttachedWhileUsed } = this.assumptions;
    if (newFunctionListDelayMs > 0) this.detachTemporarily(eni, newFunctionListDelayMs);
    if (!remainsAttachedWhileUsed)
      this.network.clock.scheduleTimer(5 * MINUTE, () => this.detachTemporarily(eni, MINUTE));
    return eni;
  }

  /** Detaches an ENI that is still in use, and reattaches it after `durationMs`. */
  private detachTemporarily(eni: Eni, durationMs: number): void {
    if (!eni.live) return;
    const { Attachment, InterfaceType, Status } = eni;
    this.network.release(eni);
    this.network.clock.scheduleTimer(durationMs, () => Object.assign(eni, { Attachment, InterfaceType, Status }));
  }

  private drainEni(eni: Eni, roleArn?: string): void {
    const { network } = this;
    const { legacy, eniReleaseDelayMs, eniDeletionDelayMs } = this.behavior;
    eni.live = false;
    if (legacy) return;
    network.clock.scheduleTimer(eniReleaseDelayMs, () => {
      const { eniTypeChangeDelayMs } = this.assumptions;
      network.release(eni);
      if (eniTypeChangeDelayMs > 0) {
        eni.InterfaceType = 'lambda';
        network.clock.scheduleTimer(eniTypeChangeDelayMs, () => (eni.InterfaceType = 'interface'));
      }
      if (!this.assumptions.releasePreservesDescription) eni.Description = '';
    });
    network.clock.scheduleTimer(eniReleaseDelayMs + eniDeletionDelayMs, () => {
      const arn = network.names.buildArn('ec2', `network-interface/${eni.NetworkInterfaceId}`);
      const keys = {
        'ec2:vpc': network.names.buildArn('ec2', `vpc/${eni.VpcId}`),
        'ec2:subnet': network.names.buildArn('ec2', `subnet/${eni.SubnetId}`),
      };
      if (!roleArn || this.roles.isAllowed(roleArn, 'ec2:DeleteNetworkInterface', { arn, keys }))
        network.removeEnis([eni]);
    });
  }
}
